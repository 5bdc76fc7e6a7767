"""ONNX's backend interface. As it expects, the module itself is a backend too."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from hekla._devices import Device, list_devices
from hekla._errors import Error
from hekla._session import Session

__all__ = ["Backend", "BackendRep", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


def selector_of(device: str) -> str | None:
    """ONNX knows only "CPU", its default, and "CUDA". Here both mean the best device, and "CUDA:1" the second."""
    kind, _, index = device.partition(":")
    return index or None if kind in ("CPU", "CUDA") else device


class BackendRep(base.BackendRep):
    def __init__(self, session: Session) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes inputs by name, in the model's order, or as one array. Outputs can be had by place or by name."""
        if not isinstance(inputs, Mapping):
            given = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(given) != len(self.session.inputs):
                raise Error(f"the model takes {len(self.session.inputs)} inputs, not {len(given)}")
            inputs = {declared.name: x for declared, x in zip(self.session.inputs, given, strict=True)}
        outputs = self.session.run(inputs)
        names = [declared.name for declared in self.session.outputs]
        return base.namedtupledict("Outputs", names)(*(outputs[name] for name in names))


class Backend(base.Backend):
    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            Session(model.SerializeToString(), device="reference")
        except Error:
            return False
        return True

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str | Device = "CPU", **kwargs: Any) -> BackendRep:
        """Keywords are those of `Session`. ONNX's test runner also passes its tolerances, which mean nothing here."""
        options = {name: value for name, value in kwargs.items() if name not in ("rtol", "atol")}
        chosen = device if isinstance(device, Device) else selector_of(device)
        return BackendRep(Session(model.SerializeToString(), device=chosen, **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        named = inputs if isinstance(inputs, Mapping) else dict(zip(filter(None, node.input), inputs, strict=True))
        arrays = {name: np.asarray(x) for name, x in named.items()}
        outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
        if outputs_info is not None:
            outputs = [declare(y.name, *info) for y, info in zip(outputs, outputs_info, strict=True)]
        declared = [declare(name, x.dtype, x.shape) for name, x in arrays.items()]
        opset = onnx.helper.make_opsetid(node.domain, kwargs.pop("opset_version", onnx.defs.onnx_opset_version()))
        graph = onnx.helper.make_graph([node], "node", declared, outputs)
        # The installed package's own version may be newer than Hekla reads.
        model = onnx.helper.make_model(graph, opset_imports=[opset], ir_version=13)
        return cls.prepare(onnx.shape_inference.infer_shapes(model), device, **kwargs).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        try:
            devices = list_devices()
        except Error:
            return False
        kind, _, index = device.partition(":")
        gpus = sum(info.kind.endswith("gpu") for info in devices)
        return int(index or 0) < {"CPU": len(devices), "CUDA": gpus}.get(kind, 0)


def declare(name: str, dtype: np.dtype[Any], shape: Sequence[int]) -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
