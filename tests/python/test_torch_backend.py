"""How compiled functions behave around the kernels: shapes, strides, state, fallback and mistakes."""

import contextlib
import copy
import functools
import json
import sqlite3
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._dynamo.exc import BackendCompilerFailed
from torch_checks import assert_matches_eager, compiled, fresh_torch  # noqa: F401

import burnish
from burnish.pytorch import backend
from burnish.pytorch.serialize import tf32_allowed


@pytest.fixture
def programs(monkeypatch):
    """Every program that the back end makes during the test."""
    made = []
    original = backend.compile_form

    def record(*arguments):
        made.append(original(*arguments))
        return made[-1]

    monkeypatch.setattr(backend, "compile_form", record)
    return made


LAYOUTS = {
    "transposed": lambda x: x.transpose(1, 3),
    "channels last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "with gaps, unaligned": lambda x: x[:, 1:, ::2, 1:],
    "broadcast": lambda x: x[:, :1].expand(2, 5, 6, 8),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_strides_go_in_and_eagers_come_out(layout, device):
    assert_matches_eager(lambda x: x.relu() + 1, [LAYOUTS[layout](torch.randn(2, 4, 6, 8, device=device))])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64, torch.int32, torch.uint8], ids=str)
def test_types(dtype, device):
    assert_matches_eager(lambda x: x * x + 1, [(4 * torch.rand(7, 33, device=device)).to(dtype)])


def test_numbers_keep_float32_beside_halves(device):
    x = torch.full((8,), 1e-4, device=device, dtype=torch.float16)
    results = compiled(lambda x, scale: x * 1e5 + x * scale)(x, torch.tensor(1e5))
    torch.testing.assert_close(results, torch.full_like(x, 20), rtol=2e-3, atol=0)


@pytest.mark.parametrize("function", [lambda x, _: x.softmax(-1), torch.matmul], ids=["softmax", "product"])
def test_one_plan_serves_three_batch_sizes(function, device, programs):
    weight = torch.randn(256, 128, device=device, dtype=torch.bfloat16)
    call = compiled(function)
    for batch in [200, 37, 1000]:
        x = torch.randn(batch, 256, device=device, dtype=torch.bfloat16)
        torch._dynamo.mark_dynamic(x, 0)
        torch.testing.assert_close(
            call(x, weight), function(x.float(), weight.float()).bfloat16(), rtol=0.01, atol=1e-3
        )
    assert [program.plan_count for program in programs] == [1]


def test_sizes_as_arguments_and_results(device):
    def function(x, count):
        y = x.flatten()[count:] / x.shape[0] + count
        return y, x[:, -count:] * x.shape[1] ** -0.5, y.shape[0]

    call = compiled(function, dynamic=True)
    for rows, count in [(5, 3), (8, 4), (6, -2)]:
        x = torch.randn(rows, rows + 2, device=device)
        torch.testing.assert_close(call(x, count), function(x, count))


def test_a_float_that_varies_is_compiled_for_once(device, programs):
    call = compiled(lambda x, factor: x * factor)
    x = torch.randn(9, device=device)
    for factor in [0.5, 1.5, 2.5, -3.5]:
        torch.testing.assert_close(call(x, factor), x * factor)
    assert len(programs) <= 2


def test_weights_may_change_between_calls(device):
    model = nn.Linear(16, 8, device=device)
    call = compiled(model)
    x = torch.randn(4, 16, device=device)
    with torch.no_grad():
        call(x)
        model.weight.mul_(-2)
        model.bias = nn.Parameter(torch.randn(8, device=device))
        torch.testing.assert_close(call(x), model(x))


def test_mutation_and_aliasing_are_as_in_eager(device):
    def function(x):
        doubled = x.mul_(2) + 1
        return x[1:], doubled, doubled.T

    x = torch.randn(4, 6, device=device)
    twin = x.clone()
    results = compiled(function)(x)
    torch.testing.assert_close((x, *results), (twin, *function(twin)))
    assert results[0].data_ptr() == x[1:].data_ptr()
    assert results[1].data_ptr() == results[2].data_ptr()


def test_training_mode_updates_running_statistics(device):
    model = nn.BatchNorm1d(6, device=device)
    twin = copy.deepcopy(model)
    x = torch.randn(20, 6, device=device) + 3
    with torch.no_grad():
        torch.testing.assert_close(compiled(model)(x), twin(x))
    torch.testing.assert_close(model.state_dict(), twin.state_dict())


def test_gradients(device):
    model = nn.Sequential(nn.Linear(8, 16), nn.Tanh()).to(device)
    x = torch.randn(4, 8, device=device)
    actual, expected = (torch.autograd.grad(f(x).sum(), list(model.parameters())) for f in [compiled(model), model])
    torch.testing.assert_close(actual, expected)


def test_attention_saves_what_pytorchs_backward_pass_needs(device, monkeypatch):
    def function(x):
        return F.scaled_dot_product_attention(x, x, x, is_causal=True).square().sum()

    def refusing_backward(form):
        return {node["id"]: "a test" for node in json.loads(form)["nodes"] if "backward" in node["op"]}

    monkeypatch.setattr(burnish._core, "refused_fx_nodes", refusing_backward)
    x = torch.randn(1, 2, 20, 16, device=device, requires_grad=True)
    with pytest.warns(backend.FallbackWarning, match="attention.*backward"):
        actual = torch.autograd.grad(torch.compile(function, backend="burnish")(x), x)
    torch.testing.assert_close(actual, torch.autograd.grad(function(x), x), rtol=1e-3, atol=1e-3)


def with_two_unknown_operators(x):
    return torch.lgamma((x + 1).sort().values) + 1


def test_what_cannot_be_compiled_runs_in_pytorch_and_is_named_once(device, programs):
    x = torch.rand(3, 8, device=device)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call = torch.compile(with_two_unknown_operators, backend="burnish")
        for _ in range(2):
            torch.testing.assert_close(call(x), with_two_unknown_operators(x))
    [message] = [str(each.message) for each in caught if each.category is backend.FallbackWarning]
    assert "aten.sort" in message
    assert "aten.lgamma" in message
    assert len(programs) == 2


def test_sizes_that_depend_on_the_data_fall_back(device):
    def function(x):
        return x[x > 0].exp().sum()

    x = torch.randn(30, device=device)
    with pytest.warns(backend.FallbackWarning, match="depend on the data"):
        torch.testing.assert_close(torch.compile(function, backend="burnish", fullgraph=True)(x), function(x))


def test_strict_refuses_a_fallback():
    with pytest.raises(BackendCompilerFailed, match=r"cannot compile aten\.sort"):
        compiled(with_two_unknown_operators)(torch.rand(3, 8))


def test_an_unknown_option_is_named():
    with pytest.raises(BackendCompilerFailed, match=r"no option 'stirct'.*strict"):
        torch.compile(torch.relu, backend="burnish", options={"stirct": True})(torch.rand(3))


def test_an_index_out_of_range_is_an_error():
    with pytest.raises(burnish.InputError, match="out of range"):
        compiled(F.embedding)(torch.tensor([1, 5]), torch.randn(5, 4))


def test_tuning_stores_what_it_measures(device, tmp_path, monkeypatch):
    monkeypatch.setenv("BURNISH_CACHE_DIR", str(tmp_path))
    x = torch.randn(64, 300, device=device)
    call = torch.compile(lambda x: x.exp(), backend="burnish", options={"strict": True, "tune": True, "budget": 0.5})
    torch.testing.assert_close(call(x), x.exp())
    [store] = tmp_path.glob("timings*.sqlite")
    with contextlib.closing(sqlite3.connect(store)) as database:
        assert database.execute("SELECT count(*) FROM timings WHERE seconds > 0").fetchone() == (1,)


def test_threads_share_a_function(device):
    call = compiled(lambda x: x.relu() + 1)
    inputs = list(torch.randn(16, 2, 4, 6, 8, device=device))
    call(inputs[0])
    with ThreadPoolExecutor(4) as threads:
        torch.testing.assert_close(list(threads.map(call, inputs)), [x.relu() + 1 for x in inputs])


def test_tf32_follows_both_kinds_of_flag(monkeypatch, request):
    cuda = torch.device("cuda")
    assert tf32_allowed(cuda) == {"products": False, "convolutions": False}
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    assert tf32_allowed(cuda) == {"products": False, "convolutions": True}
    matmul = torch.backends.cuda.matmul
    request.addfinalizer(functools.partial(setattr, matmul, "fp32_precision", matmul.fp32_precision))
    matmul.fp32_precision = "tf32"
    assert tf32_allowed(cuda) == {"products": True, "convolutions": True}
    assert not any(tf32_allowed(torch.device("cpu")).values())


def test_a_cuda_graph_captures_a_call_on_its_stream(gpu):
    def function(x, weight):
        return (x @ weight).softmax(-1)

    call = compiled(function)
    x, weight = torch.randn(2, 64, 64, device=gpu)
    call(x, weight)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = call(x, weight)
    x.normal_()
    graph.replay()
    torch.testing.assert_close(result, function(x, weight), rtol=1e-4, atol=1e-5)


def test_another_gpu_goes_to_inductor_with_one_warning(monkeypatch):
    monkeypatch.setattr(backend, "_foreign_gpu", lambda _: "Tesla T4")
    graphs = []
    monkeypatch.setattr(backend, "_by_inductor", lambda graph, *_: graphs.append(graph) or graph)

    def broken(x):
        x = x.sin()
        torch._dynamo.graph_break()
        return x.cos()

    with pytest.warns(backend.FallbackWarning, match="Tesla T4") as caught:
        torch.testing.assert_close(torch.compile(broken, backend="burnish")(torch.ones(3)), broken(torch.ones(3)))
    assert (len(graphs), len(caught)) == (2, 1)
    with pytest.raises(BackendCompilerFailed, match="sm_80 or later"):
        torch.compile(lambda x: x + 1, backend="burnish", options={"strict": True})(torch.ones(3))
