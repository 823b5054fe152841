"""Keep a second row nearly free on a CPU.

Decoding is bound by reading the weights, so two branches should cost little more than one. But
MKL, torch's default, is much slower on a few rows than on one. oneDNN, which ships in the same
builds, is not, and gives the same float32 products to rounding.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from leastsurprise.errors import require
from leastsurprise.guidance.arrays import Array

_SMALLEST_WEIGHT = 2**17  # Below this, setting oneDNN up costs more than the product.


def skinny_products(device: Any) -> AbstractContextManager[Any]:
    """Return a reusable context in which this thread's linear layers go through oneDNN."""
    torch = require("torch", "guidance")
    backends = torch.backends
    kernel: Any = getattr(torch.ops.mkldnn, "_linear_pointwise", None)
    usable = kernel is not None and backends.mkl.is_available() and backends.mkldnn.enabled
    if device.type != "cpu" or not usable or torch.is_autocast_enabled("cpu"):
        return nullcontext()

    def linear(inputs: Array, weight: Array, bias: Array = None) -> Array | None:
        if not _suits(torch, inputs, weight, bias):
            return None
        return kernel(inputs, weight, bias, "none", [], "")

    routes: dict[Any, Callable[..., Array | None]] = {
        torch.nn.functional.linear: linear,
        torch.addmm: lambda bias, inputs, weight: linear(inputs, weight.T, bias),  # as in GPT-2
    }

    class Routing(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined,misc]
        def __torch_function__(
            self, function: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            if function in routes and not kwargs and (done := routes[function](*args)) is not None:
                return done
            return function(*args, **kwargs or {})

    return Routing()


def _suits(torch: Any, inputs: Array, weight: Array, bias: Array | None) -> bool:
    """Leave anything but a large, plain float32 layer to torch: quantised, compiled or sparse."""
    tensors = [inputs, weight] if bias is None else [inputs, weight, bias]
    return (
        not torch.compiler.is_compiling()
        and all(type(tensor) in (torch.Tensor, torch.nn.Parameter) for tensor in tensors)
        and all(
            t.is_cpu and t.dtype == torch.float32 and t.layout == torch.strided for t in tensors
        )
        and weight.ndim == 2
        and weight.numel() >= _SMALLEST_WEIGHT
        and (weight.is_contiguous() or weight.T.is_contiguous())
        and (bias is None or (bias.shape == weight.shape[:1] and bias.is_contiguous()))
        and inputs.ndim >= 2
        and inputs.numel() > 0
    )
