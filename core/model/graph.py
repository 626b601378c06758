"""Assemble an ONNX graph node by node."""

from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from core.arrays import Array

FLOAT, DOUBLE, STRING = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.STRING
ML = "ai.onnx.ml"
_OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid(ML, 5)]


class Graph:
    """Values are known by name. `reserved` holds the users' column names, which none may take."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._reserved = set(reserved)
        self._numbers = count()
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: dict[str, ValueInfoProto] = {}
        self._outputs: list[ValueInfoProto] = []

    def _free(self, name: str) -> str:
        while name in self._reserved:
            name += "_"
        return name

    def input(self, name: str, element: int, *shape: int) -> str:
        self._inputs[name] = helper.make_tensor_value_info(name, element, ["rows", *shape])
        return name

    def output(self, name: str, value: str, element: int, *shape: int) -> None:
        name = self._free(name)
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, element, ["rows", *shape]))

    def op(self, kind: str, *inputs: str | Array | np.generic, **attributes: Any) -> str:
        """Add a node and return its result. Arrays become constants."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = self._free(f"value_{next(self._numbers)}")
        self._nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def _constant(self, value: Array | np.generic) -> str:
        name = self._free(f"constant_{next(self._numbers)}")
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def serialize(self, metadata: dict[str, str] | None = None) -> bytes:
        graph = helper.make_graph(
            self._nodes, "fairsp", list(self._inputs.values()), self._outputs, self._constants
        )
        model = helper.make_model(
            graph, opset_imports=_OPSETS, ir_version=10, producer_name="fairsp"
        )
        helper.set_model_props(model, metadata or {})
        return bytes(model.SerializeToString())
