"""Finds what would make Keras run code from a model's configuration as it builds the model.

Keras's own safe mode does not cover Keras 2's HDF5 files, nor everything in a Lambda layer.
"""

import builtins
import re
from collections.abc import Callable, Iterator
from typing import Any

from .report import CheckError

_RUN_CODE = {"__lambda__", "Lambda", "TFSMLayer", "TorchModuleWrapper", "JaxLayer", "FlaxLayer"}
_OF_KERAS = re.compile(r"(tf_)?keras(\.\w+)*")
# A model is made of these. Keras's other modules can write files, fetch URLs or turn safe mode off.
_PARTS = re.compile(
    r"(tf_)?keras(\.src)?(\.(activations|applications|backend|constraints|dtype_policies|engine|"
    r"initializers|layers|legacy|losses|metrics|mixed_precision|models|ops|optimizers|quantizers|"
    r"random|regularizers)(\.\w+)*)?"
)
# Keras 2 stores a TensorFlow function by its name, and calls it at once if its arguments are plain.
_TENSOR_FUNCTIONS = re.compile(
    r"(compat\.v1\.)?((__operators__|image|linalg|math|nn|signal)\.[a-z]\w*|abs|broadcast_to|cast|"
    r"clip_by_value|concat|convert_to_tensor|einsum|expand_dims|fill|gather(_nd)?|identity|one_hot|"
    r"(ones|zeros)(_like)?|pad|range|repeat|reshape|reverse|roll|shape|size|slice|split|squeeze|"
    r"stack|stop_gradient|strided_slice|tensordot|tile|transpose|unstack|where)"
)


def _objects(config: Any) -> Iterator[dict[str, Any]]:
    left = [config]
    while left:
        if isinstance(item := left.pop(), dict):
            yield item
            left += item.values()
        elif isinstance(item, list):
            left += item


def _code_in(item: dict[str, Any]) -> str | None:
    kind, config, module = str(item.get("class_name")), item.get("config"), item.get("module")
    if {kind, str(item.get("registered_name"))} & _RUN_CODE or "function_type" in item:
        name = config.get("name", "") if isinstance(config, dict) else item.get("name", "")
        return f"a {kind if kind in _RUN_CODE - {'__lambda__'} else 'Lambda'} layer {name}".strip()
    if isinstance(function := item.get("function"), str) and not _TENSOR_FUNCTIONS.fullmatch(
        function
    ):
        return f"a call of tf.{function}"
    if _OF_KERAS.fullmatch(str(module)) and not _PARTS.fullmatch(str(module)):
        return f"a call into {module}"
    return None


def refuse_code(config: Any, is_registered: Callable[[str], bool]) -> None:
    """Raises CheckError unless the model is all Keras's own parts, or registered ones."""
    for item in _objects(config):
        if code := _code_in(item):
            raise CheckError(
                f"it has {code}, which can run code from the file; --trust allows that"
            )
        module, kind = item.get("module"), item.get("class_name")
        name = item.get("config") if kind == "function" else item.get("registered_name") or kind
        is_builtin = module is None or bool(_OF_KERAS.fullmatch(str(module)))
        is_builtin = is_builtin or (
            module == "builtins" and kind == "function" and not hasattr(builtins, str(name))
        )
        if kind and not is_builtin and not is_registered(str(name)):
            raise CheckError(
                f"its {name} is not Keras's own; name your module that defines it with --import"
            )
