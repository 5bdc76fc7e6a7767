/* Runs a model with one input of floats on the numbers that follow its name, and prints its first output. */

#include <hekla/hekla.h>
#include <stdio.h>
#include <stdlib.h>

static void quit(const char* message) {
  (void)fprintf(stderr, "%s\n", message);
  exit(1);
}

static void check(hekla_status status) {
  if (status != HEKLA_OK) quit(hekla_last_error());
}

static void print(const hekla_tensor* tensor) {
  int64_t count = 1;
  for (int axis = 0; axis < tensor->rank; ++axis) count *= tensor->shape[axis];
  printf("%s", tensor->name);
  for (int64_t index = 0; tensor->type == HEKLA_FLOAT32 && index < count; ++index) {
    printf(" %g", ((const float*)tensor->data)[index]);
  }
  printf("\n");
}

int main(int count, char** words) {
  float numbers[64];
  if (count < 3 || count - 2 > 64) quit("usage: run_model_c MODEL.onnx NUMBER...");
  for (int index = 2; index < count; ++index) numbers[index - 2] = strtof(words[index], NULL);

  hekla_model* model = NULL;
  hekla_device* device = NULL;
  hekla_session* session = NULL;
  const hekla_session_options options = {.size = sizeof options, .precision = HEKLA_PRECISION_FP16};
  check(hekla_model_load_onnx(words[1], &model));
  check(hekla_device_open(NULL, NULL, &device));
  check(hekla_session_create(model, device, &options, &session));

  size_t input_count = 0;
  const hekla_tensor* declared = hekla_model_inputs(model, &input_count);
  if (input_count != 1) quit("the model must have one input");

  const int64_t shape[] = {1, count - 2};
  const hekla_tensor input = {
      .name = declared[0].name, .type = HEKLA_FLOAT32, .rank = 2, .shape = shape, .data = numbers};
  hekla_tensors* outputs = NULL;
  check(hekla_session_run(session, &input, 1, &outputs));
  print(&hekla_tensors_list(outputs, NULL)[0]);
  hekla_tensors_free(outputs);

  hekla_run* run = NULL;
  check(hekla_session_start(session, &input, 1, &run));
  /* Other work could go here, until hekla_run_is_ready(run). */
  check(hekla_run_wait(run, &outputs));
  hekla_run_free(run);
  print(&hekla_tensors_list(outputs, NULL)[0]);

  hekla_tensors_free(outputs);
  hekla_session_free(session);
  hekla_device_free(device);
  hekla_model_free(model);
  return 0;
}
