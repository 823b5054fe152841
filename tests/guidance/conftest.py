import numpy as np
import pytest


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch", reason="needs the guidance extra")


@pytest.fixture(scope="session")
def transformers(torch):
    return pytest.importorskip("transformers", reason="needs the guidance extra")


@pytest.fixture(scope="session")
def device(torch):
    return "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(params=["numpy", "torch"])
def through(request):
    """Call a rule on NumPy arrays or on tensors, and return its answer as a NumPy array."""
    if request.param == "numpy":
        return lambda rule, *arrays, **options: rule(*map(np.asarray, arrays), **options)
    torch, device = request.getfixturevalue("torch"), request.getfixturevalue("device")

    def call(rule, *arrays, **options):
        tensors = [torch.tensor(np.asarray(array), device=device) for array in arrays]
        result = rule(*tensors, **options)
        assert result.device == tensors[0].device
        return result.cpu().numpy()

    return call
