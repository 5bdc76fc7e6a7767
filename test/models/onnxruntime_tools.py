"""ONNX Runtime's optimizers and quantizers. Each takes a file, the path to write, and the model's `Facts`."""

import dataclasses
from functools import partial
from types import SimpleNamespace

import onnx
import onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.fusion_options import FusionOptions
from onnxruntime.transformers.optimizer import optimize_model

from zoo.accuracy import run_session, session_options

LEVELS = onnxruntime.GraphOptimizationLevel


@dataclasses.dataclass(frozen=True)
class Facts:
    inputs: dict
    """For calibration too."""
    model_type: str = "bert"
    heads: int = 0
    width: int = 0


def saved_session(source, target, _facts, level=LEVELS.ORT_ENABLE_EXTENDED):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options)


def optimizer(source, target, facts, *, halves=False, **settings):
    options = FusionOptions(facts.model_type)
    vars(options).update(settings)
    model = optimize_model(str(source), facts.model_type, facts.heads, facts.width, options, opt_level=0)
    if halves:
        model.convert_float_to_float16(keep_io_types=True)
    model.save_model_to_file(str(target))


def dynamic(source, target, _facts, **settings):
    # ONNX cannot infer the types after ONNX Runtime's own operators.
    extra = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantization.quantize_dynamic(source, target, extra_options=extra, **{"weight_type": QuantType.QUInt8} | settings)


def static(source, target, facts, extra=None, **settings):
    samples = iter([facts.inputs])
    reader = SimpleNamespace(get_next=lambda: next(samples, None))
    quantization.quantize_static(source, target, reader, extra_options=extra, **settings)


def weights_only(quantizer, source, target, _facts, **settings):
    tool = quantizer(onnx.load(source), **settings)
    tool.process()
    onnx.save(tool.model.model, target)


def chain(first, second):
    def both(source, target, facts):
        first(source, between := target.with_suffix(".first.onnx"), facts)
        second(between, target, facts)

    return both


# With the full range, ONNX Runtime's own sums saturate on processors without VNNI.
SIGNED_COLUMNS = {"weight_type": QuantType.QInt8, "per_channel": True, "reduce_range": True}
unsigned_static = partial(static, activation_type=QuantType.QUInt8, **SIGNED_COLUMNS)
OPTIMIZERS = {
    "basic": partial(saved_session, level=LEVELS.ORT_ENABLE_BASIC),
    "extended": saved_session,
    "optimizer": optimizer,
    "optimizer-multi-head": partial(optimizer, use_multi_head_attention=True, enable_gelu_approximation=True),
    "optimizer-fp16": partial(optimizer, halves=True, enable_gemm_fast_gelu=True),
}
QUANTIZERS = {
    "dynamic": dynamic,
    "dynamic-extended": chain(partial(dynamic, **SIGNED_COLUMNS), saved_session),
    "optimizer-dynamic": chain(optimizer, dynamic),
    "qdq": static,
    "qdq-16": partial(static, activation_type=QuantType.QUInt16, extra={"UseQDQContribOps": True}),
    "qdq-extended": chain(unsigned_static, saved_session),
    "qoperator": partial(unsigned_static, quant_format=QuantFormat.QOperator),
    "4-bit": partial(weights_only, MatMulNBitsQuantizer, block_size=32),
    "nf4": partial(weights_only, MatMulBnb4Quantizer, quant_type=MatMulBnb4Quantizer.NF4, block_size=64),
    "fp4": partial(weights_only, MatMulBnb4Quantizer, quant_type=MatMulBnb4Quantizer.FP4, block_size=16),
}
TOOLS = OPTIMIZERS | QUANTIZERS


def outputs_as_written(file, inputs):
    """ONNX Runtime's, with no optimization of its own."""
    options = session_options()
    options.graph_optimization_level = LEVELS.ORT_DISABLE_ALL
    return run_session(onnxruntime.InferenceSession(file, options), inputs)


def contributed_operators(file):
    return {node.op_type for node in onnx.load(file).graph.node if node.domain}
