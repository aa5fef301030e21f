import numpy as np
import pytest

import gpuransac as gr
from tests import views

torch = pytest.importorskip("torch")


def learned(array, dtype=torch.float32):
    return torch.tensor(array, dtype=dtype, requires_grad=True) * 1


def test_every_argument_may_require_gradients():
    x1, x2 = views.pair("general")
    model, data = gr.RelativePose(learned(views.K)), (learned(x1), learned(x2))
    fit = gr.fit(model, data, learned(1.0), quality=learned(np.arange(300)))
    assert fit.inliers[120:].mean() > 0.95
    assert np.isfinite(fit.triangulate(data)[fit.inliers]).mean() > 0.95
    initial = fit.params._make(map(learned, fit.params))
    assert gr.fit(model, data, 1.0, initial=initial, max_iterations=1).n_inliers > 170


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.int64])
def test_narrow_types_keep_their_values(dtype):
    sources = torch.tensor(np.random.default_rng(0).integers(0, 200, (50, 2)), dtype=dtype)
    fit = gr.fit(gr.Translation(), (sources, sources + 3), 0.5)
    np.testing.assert_allclose(fit.transform(sources), sources.double() + 3)


def test_a_padded_batch_is_as_the_list():
    listed = [
        tuple(map(learned, views.pair(x, rows=n))) for x, n in (("general", 90), ("planar", 300))
    ]
    x1, x2 = (
        torch.nn.utils.rnn.pad_sequence(x, batch_first=True) for x in zip(*listed, strict=True)
    )
    mask = torch.arange(300) < torch.tensor([[90], [300]])
    padded, each = gr.verify_pairs((x1, x2), mask=mask), gr.verify_pairs(listed)
    assert padded.kind.tolist() == each.kind.tolist() == ["general", "planar"]
    assert torch.as_tensor(padded.inliers)[mask].tolist() == np.concatenate(each.inliers).tolist()


def test_a_cuda_tensor_stays_on_its_device(device):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no device")
    data = tuple(learned(x).cuda() for x in views.pair("general"))
    fit = gr.fit(gr.RelativePose(learned(views.K).cuda()), data, 1.0, backend=device)
    assert torch.from_dlpack(fit.inliers).is_cuda
    assert fit.n_inliers > 170
