"""Assemble an ONNX graph node by node."""

from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from core.arrays import Array

FLOAT = TensorProto.FLOAT
"""ONNX's element type for single precision."""
DOUBLE = TensorProto.DOUBLE
"""ONNX's element type for double precision."""
STRING = TensorProto.STRING
"""ONNX's element type for text."""
ML = "ai.onnx.ml"
"""The domain of ONNX's classical machine learning operators, such as TreeEnsemble."""
_OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid(ML, 5)]
"""The versions of the operator sets that graphs use. TreeEnsemble needs version 5 of `ML`."""


class Graph:
    """An ONNX graph under construction, whose values are referred to by name.

    `reserved` holds the user's column names. They name the inputs, so no other value may take one.
    """

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._reserved = set(reserved)
        self._numbers = count()
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: dict[str, ValueInfoProto] = {}
        self._outputs: list[ValueInfoProto] = []

    def _unreserved(self, name: str) -> str:
        """Return the name, with underscores added until it is not a reserved one."""
        while name in self._reserved:
            name += "_"
        return name

    def input(self, name: str, element_type: int, *shape: int) -> str:
        """Declare an input with any number of rows, each of this shape, and return its name."""
        self._inputs[name] = helper.make_tensor_value_info(name, element_type, ["rows", *shape])
        return name

    def output(self, name: str, value: str, element_type: int, *shape: int) -> None:
        """Declare `value` as the output `name`, with any number of rows, each of this shape."""
        name = self._unreserved(name)
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, element_type, ["rows", *shape]))

    def op(self, kind: str, *inputs: str | Array | np.generic, **attributes: Any) -> str:
        """Add a node with the operator `kind`, and return the name of its result.

        An input is the name of a value, or an array, which becomes a constant.
        """
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = self._unreserved(f"value_{next(self._numbers)}")
        self._nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def _constant(self, value: Array | np.generic) -> str:
        """Add a constant and return its name."""
        name = self._unreserved(f"constant_{next(self._numbers)}")
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def serialize(self, metadata: dict[str, str] | None = None) -> bytes:
        """Return the graph as the bytes of an ONNX file, with this metadata."""
        graph = helper.make_graph(
            self._nodes, "fairsp", list(self._inputs.values()), self._outputs, self._constants
        )
        model = helper.make_model(
            graph, opset_imports=_OPSETS, ir_version=10, producer_name="fairsp"
        )
        helper.set_model_props(model, metadata or {})
        return bytes(model.SerializeToString())
