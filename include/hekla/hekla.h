/* Hekla's C API. It is the C++ API with handles, and the C++ headers say more about each call.
 *
 * A function that can fail returns a status, and leaves a message for hekla_last_error. What it creates goes to its
 * last argument, which a failure leaves null. Handles may be freed in any order, and freeing null does nothing.
 *
 * A structure with a `size` may get more members in later versions. Set that to its sizeof; a member that is zero has
 * its default, and so has every member of options that are null. */
#pragma once

/* NOLINTBEGIN(modernize-*,performance-enum-size): this is C. */
#include <stddef.h>
#include <stdint.h>

#include "hekla/export.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t hekla_status;
enum {
  HEKLA_OK = 0,
  HEKLA_FAILED = 1,
  HEKLA_INVALID_ARGUMENT = 2, /* The call itself is wrong, as with a null handle. */
  HEKLA_UNSUPPORTED = 3,      /* An operator, an attribute or a type that Hekla lacks. */
  HEKLA_OUT_OF_MEMORY = 4,
  HEKLA_DEVICE_LOST = 5,
  HEKLA_CANCELLED = 6
};

/* The message of this thread's latest failure. It is valid until the next. */
HEKLA_API const char* hekla_last_error(void);
/* For a library that extends this API: makes that message a copy of `message`, and returns `status`. */
HEKLA_API hekla_status hekla_fail(hekla_status status, const char* message);

/* Tensors */

/* Element types, numbered as in ONNX. */
enum {
  HEKLA_UNDEFINED = 0, /* Of an output that has whichever type the nodes give it. */
  HEKLA_FLOAT32 = 1,
  HEKLA_UINT8 = 2,
  HEKLA_INT8 = 3,
  HEKLA_UINT16 = 4,
  HEKLA_INT16 = 5,
  HEKLA_INT32 = 6,
  HEKLA_INT64 = 7,
  HEKLA_BOOL = 9,
  HEKLA_FLOAT16 = 10,
  HEKLA_FLOAT64 = 11,
  HEKLA_UINT32 = 12,
  HEKLA_UINT64 = 13,
  HEKLA_BFLOAT16 = 16,
  HEKLA_FLOAT8_E4M3FN = 17,
  HEKLA_FLOAT8_E4M3FNUZ = 18,
  HEKLA_FLOAT8_E5M2 = 19,
  HEKLA_FLOAT8_E5M2FNUZ = 20,
  /* These three lie two to a byte, the first in the low half. */
  HEKLA_UINT4 = 21,
  HEKLA_INT4 = 22,
  HEKLA_FLOAT4_E2M1FN = 23,
  HEKLA_FLOAT8_E8M0FNU = 24
};

/* Dense and row-major. As a model's declaration it has no data, and an open size or an open rank is -1. */
typedef struct hekla_tensor {
  const char* name;
  int32_t type;
  int32_t rank;
  const int64_t* shape;
  const void* data;
} hekla_tensor;

/* Results, which stay valid and unchanged until they are freed. */
typedef struct hekla_tensors hekla_tensors;
/* Outputs are in the model's order. */
HEKLA_API const hekla_tensor* hekla_tensors_list(const hekla_tensors* tensors, size_t* count);
HEKLA_API void hekla_tensors_free(hekla_tensors* tensors);

/* Models */

typedef struct hekla_model hekla_model;
/* Of a .hekla file, or of a copy of its contents. */
HEKLA_API hekla_status hekla_model_load(const char* path, hekla_model** model);
HEKLA_API hekla_status hekla_model_load_bytes(const void* bytes, size_t size, hekla_model** model);
/* Likewise for ONNX. These three are in the library hekla_onnx. */
HEKLA_API hekla_status hekla_model_load_onnx(const char* path, hekla_model** model);
HEKLA_API hekla_status hekla_model_load_onnx_bytes(const void* bytes, size_t size, hekla_model** model);
/* For a generator: a file or a folder, with the end tokens and the context that the files there give. */
HEKLA_API hekla_status hekla_model_load_decoder(const char* path, hekla_model** model);
HEKLA_API hekla_status hekla_model_save(const hekla_model* model, const char* path);
/* Valid while the model is. */
HEKLA_API const hekla_tensor* hekla_model_inputs(const hekla_model* model, size_t* count);
/* Those that have a default, and that a run may leave out. */
HEKLA_API const hekla_tensor* hekla_model_optional_inputs(const hekla_model* model, size_t* count);
HEKLA_API const hekla_tensor* hekla_model_outputs(const hekla_model* model, size_t* count);
HEKLA_API void hekla_model_free(hekla_model* model);

/* Graphs, built node by node. Everything that these calls are given is copied. */

typedef struct hekla_graph hekla_graph;

/* Kinds of attribute, numbered as in ONNX, with what `values` points to. */
enum {
  HEKLA_ATTRIBUTE_FLOAT = 1,  /* float */
  HEKLA_ATTRIBUTE_INT = 2,    /* int64_t */
  HEKLA_ATTRIBUTE_STRING = 3, /* char, up to a zero */
  HEKLA_ATTRIBUTE_TENSOR = 4, /* hekla_tensor */
  HEKLA_ATTRIBUTE_GRAPH = 5,  /* hekla_graph */
  HEKLA_ATTRIBUTE_FLOATS = 6, /* `count` of float */
  HEKLA_ATTRIBUTE_INTS = 7,   /* `count` of int64_t */
  HEKLA_ATTRIBUTE_STRINGS = 8 /* `count` of const char* */
};

typedef struct hekla_attribute {
  const char* name;
  int32_t kind;
  const void* values;
  size_t count;
} hekla_attribute;

/* One use of an operator, as ONNX defines it. An empty name leaves an optional input or output out. */
typedef struct hekla_node {
  size_t size;
  const char* name;   /* May be null. */
  const char* domain; /* Null for ONNX's own. */
  const char* op;
  int64_t version; /* The opset that it is written against. */
  const char* const* inputs;
  size_t input_count;
  const char* const* outputs;
  size_t output_count;
  const hekla_attribute* attributes;
  size_t attribute_count;
} hekla_node;

/* HEKLA_UNSUPPORTED, with the reason as the message, if its operator, opset or attributes rule the node out. */
HEKLA_API hekla_status hekla_node_check(const hekla_node* node);

HEKLA_API hekla_status hekla_graph_create(hekla_graph** graph);
HEKLA_API hekla_status hekla_graph_add_input(hekla_graph* graph, const hekla_tensor* declaration);
HEKLA_API hekla_status hekla_graph_add_output(hekla_graph* graph, const hekla_tensor* declaration);
HEKLA_API hekla_status hekla_graph_add_weight(hekla_graph* graph, const hekla_tensor* weight);
/* After the nodes whose outputs it reads. */
HEKLA_API hekla_status hekla_graph_add_node(hekla_graph* graph, const hekla_node* node);
HEKLA_API hekla_status hekla_model_from_graph(const hekla_graph* graph, hekla_model** model);
HEKLA_API void hekla_graph_free(hekla_graph* graph);

/* Devices */

enum { HEKLA_LIMITS_DEVICE = 0, HEKLA_LIMITS_MINIMUM = 1 };

struct VkAllocationCallbacks;
struct VkInstance_T;

typedef struct hekla_device_options {
  size_t size;
  int64_t limits;
  /* A PFN_vkGetInstanceProcAddr, if Vulkan is not to come from the machine's loader. */
  void (*(*get_instance_proc_addr)(struct VkInstance_T* instance, const char* name))(void);
  const struct VkAllocationCallbacks* allocation_callbacks;
} hekla_device_options;

typedef struct hekla_device hekla_device;
HEKLA_API hekla_status hekla_device_count(size_t* count);
/* `selector` is an index in digits, a part of a name or "reference". Null opens the best device. */
HEKLA_API hekla_status hekla_device_open(const char* selector, const hekla_device_options* options,
                                         hekla_device** device);
HEKLA_API const char* hekla_device_name(const hekla_device* device);
HEKLA_API void hekla_device_free(hekla_device* device);

/* Sessions. Any thread may call these, and runs take turns. */

enum { HEKLA_PRECISION_MODEL = 0, HEKLA_PRECISION_FP32 = 1, HEKLA_PRECISION_FP16 = 2 };
enum { HEKLA_STORAGE_BUFFER = 0, HEKLA_STORAGE_IMAGE = 1 };

typedef struct hekla_session_options {
  size_t size;
  int32_t precision;
  int32_t storage;
  /* Regular expressions for the names of nodes that stay in fp32. */
  const char* const* keep_fp32;
  size_t keep_fp32_count;
  /* Longer runs are divided into submissions. By default 0.5 on a GPU, and no limit on a CPU. */
  double submission_seconds;
  /* Told once, during a run, if every run needs a new plan. By default that goes to stderr. The context must stay valid
   * while the session or a clone of it is. */
  void (*warning)(void* context, const char* message);
  void* warning_context;
  /* The most bytes for activations, by default what the device has free. A larger run is done in bands, or refused. */
  uint64_t memory_limit;
} hekla_session_options;

typedef struct hekla_session hekla_session;
HEKLA_API hekla_status hekla_session_create(const hekla_model* model, const hekla_device* device,
                                            const hekla_session_options* options, hekla_session** session);
HEKLA_API hekla_status hekla_session_run(hekla_session* session, const hekla_tensor* inputs, size_t count,
                                         hekla_tensors** outputs);
/* Computes and gives only the outputs that are named, none of which may be bound. */
HEKLA_API hekla_status hekla_session_run_for(hekla_session* session, const hekla_tensor* inputs, size_t count,
                                             const char* const* output_names, size_t output_count,
                                             hekla_tensors** outputs);
/* Another stream of runs on the same weights and plans. It has the same bindings, and its own state. */
HEKLA_API hekla_status hekla_session_clone(const hekla_session* session, hekla_session** clone);
/* Keeps an output on the device as the next run's input of the name that `initial` has. */
HEKLA_API hekla_status hekla_session_bind(hekla_session* session, const char* output, const hekla_tensor* initial);
HEKLA_API hekla_status hekla_session_reset_state(hekla_session* session);
HEKLA_API hekla_status hekla_session_state(const hekla_session* session, hekla_tensors** state);
HEKLA_API void hekla_session_free(hekla_session* session);

/* What the latest run took, and two counts since the session began. */
typedef struct hekla_run_statistics {
  size_t size;
  uint64_t dispatches;
  uint64_t submits;
  double device_seconds; /* Negative where the device has no timestamps. */
  uint64_t weight_bytes;
  uint64_t activation_bytes;
  uint64_t live_bytes;
  uint64_t image_tensors;
  uint64_t plans;
  uint64_t state_copies;
} hekla_run_statistics;
/* Fills as much of `statistics` as its `size` says. */
HEKLA_API hekla_status hekla_session_statistics(const hekla_session* session, hekla_run_statistics* statistics);

/* A run that does not block. The inputs' data must stay as it is until the run is ready. */
typedef struct hekla_run hekla_run;
HEKLA_API hekla_status hekla_session_start(hekla_session* session, const hekla_tensor* inputs, size_t count,
                                           hekla_run** run);
/* Not zero if hekla_run_wait would return at once. */
HEKLA_API int hekla_run_is_ready(const hekla_run* run);
/* From any thread: the run makes no further submission, and ends with HEKLA_CANCELLED if it needed one. */
HEKLA_API void hekla_run_cancel(hekla_run* run);
HEKLA_API hekla_status hekla_run_wait(const hekla_run* run, hekla_tensors** outputs);
/* Waits for the run to end. */
HEKLA_API void hekla_run_free(hekla_run* run);

/* Generators: tokens to tokens, for any number of sequences. For one thread at a time. */

typedef struct hekla_generator_options {
  size_t size;
  const int32_t* precision; /* Null for HEKLA_PRECISION_FP16. */
  int64_t storage;
  int64_t context_length;
  const int32_t* end_tokens; /* Null for the model's own. */
  size_t end_token_count;
  int64_t chunk_tokens;
  int64_t batch_sequences;
  /* Asked often during a call, from any thread. Not zero ends the call with HEKLA_CANCELLED. */
  int (*is_interrupted)(void* context);
  void* context;
} hekla_generator_options;

typedef struct hekla_generation_options {
  size_t size;
  int64_t max_tokens;
  int64_t top_k;
  float temperature;
  float top_p;
  float min_p;
  float repetition_penalty;
  const uint64_t* seed; /* If null, one is drawn. */
  int32_t ignores_end_tokens;
  int32_t returns_logits;
} hekla_generation_options;

enum {
  HEKLA_FINISH_NONE = 0,
  HEKLA_FINISH_END_TOKEN = 1,
  HEKLA_FINISH_MAX_TOKENS = 2,
  HEKLA_FINISH_CONTEXT_LENGTH = 3
};

typedef struct hekla_generated_token {
  uint64_t sequence;
  int32_t token;
  int32_t finish;
  const float* logits; /* Null without `returns_logits`. */
  size_t logit_count;
} hekla_generated_token;

typedef struct hekla_generator hekla_generator;

HEKLA_API hekla_status hekla_generator_create(const hekla_model* model, const hekla_device* device,
                                              const hekla_generator_options* options, hekla_generator** generator);
/* Continues one prompt to its end, or until `on_token` returns zero. */
HEKLA_API hekla_status hekla_generator_generate(hekla_generator* generator, const int32_t* prompt, size_t count,
                                                const hekla_generation_options* options,
                                                int (*on_token)(void* context, const hekla_generated_token* token),
                                                void* context);
/* The logits after each of the tokens. They are valid until the next such call. */
HEKLA_API hekla_status hekla_generator_logits(hekla_generator* generator, const int32_t* tokens, size_t count,
                                              hekla_tensor* logits);
HEKLA_API hekla_status hekla_generator_add_sequence(hekla_generator* generator, uint64_t* sequence);
HEKLA_API hekla_status hekla_generator_remove_sequence(hekla_generator* generator, uint64_t sequence);
/* Makes `prompt` the whole of a sequence, which then runs. `reused`, unless null, gets how much of it was cached. */
HEKLA_API hekla_status hekla_generator_start(hekla_generator* generator, uint64_t sequence, const int32_t* prompt,
                                             size_t count, const hekla_generation_options* options, int64_t* reused);
HEKLA_API hekla_status hekla_generator_stop(hekla_generator* generator, uint64_t sequence);
/* Advances all running sequences. The tokens are valid until the next step. */
HEKLA_API hekla_status hekla_generator_step(hekla_generator* generator, const hekla_generated_token** tokens,
                                            size_t* count);
HEKLA_API int hekla_generator_is_running(const hekla_generator* generator);
HEKLA_API void hekla_generator_free(hekla_generator* generator);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,performance-enum-size) */
