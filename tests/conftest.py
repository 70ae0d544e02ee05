import pytest

from tile_runtime.device import DeviceUnavailable


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """Makes the stand-in's `ct.launch` use this device. See `support.kernels.Device`."""
    from support.kernels import Device

    try:
        chosen = Device(request.param)
    except DeviceUnavailable as error:
        pytest.skip(str(error))
    with chosen.options():
        yield chosen


@pytest.fixture
def cpu():
    """The same, for what only the CPU device does."""
    from support.kernels import Device

    with (chosen := Device("cpu")).options():
        yield chosen
