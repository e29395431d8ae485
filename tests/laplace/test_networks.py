"""The layer tap gives autograd's Jacobian for every kind of network, and changes none."""

import copy

import pytest
import torch
from torch import nn

from posterity import InputError
from posterity.posthoc import ELLA, Laplace, VaLLA


class Net(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.function(self, x)


def normed():
    def forward(net, x):
        h = net.norm(net.first(x)).relu_()
        h = h + net.group(net.second(h))
        return net.head(net.layer(net.drop(h).mean((2, 3))))

    net = Net(
        forward,
        first=nn.Conv2d(1, 4, 3, padding=1, bias=False),
        norm=nn.BatchNorm2d(4),
        second=nn.Conv2d(4, 4, 2, padding="same", groups=2, dilation=2),
        group=nn.GroupNorm(2, 4),
        drop=nn.Dropout(),
        layer=nn.LayerNorm(4),
        head=nn.Linear(4, 2),
    )
    net(torch.randn(8, 1, 4, 4))  # Moves the running statistics.
    return net


def attention():
    return Net(
        lambda net, x: net.head(net.block(x)[:, 0]),
        block=nn.TransformerEncoderLayer(4, 2, 5, batch_first=True),
        head=nn.Linear(4, 2),
    )


def tied():
    net = Net(
        lambda net, x: net.head(net.words(x).mean(1).tanh()),
        words=nn.Embedding(5, 3),
        head=nn.Linear(3, 5),
    )
    net.head.weight = net.words.weight
    return net


def products():
    """Layers written as Hugging Face's Conv1D and RMSNorm are, and as a decomposed graph's."""

    def forward(net, x):
        h = torch.addmm(net.bias, x.flatten(0, 1), net.weight).tanh().unflatten(0, x.shape[:2])
        h = (net.scale * net.norm(h)).tanh() @ net.mixer
        return torch.addmm(net.shift, h.tanh().sum(1) @ net.square, net.last.t())

    shapes = {"weight": (3, 4), "bias": (4,), "scale": (4,), "mixer": (4, 2), "square": (2, 3)}
    shapes |= {"last": (2, 3), "shift": (2,)}
    parts = {name: nn.Parameter(torch.randn(shape)) for name, shape in shapes.items()}
    return Net(forward, norm=nn.RMSNorm(4), **parts)


def ending(*layers, width):
    return nn.Sequential(*layers, nn.Tanh(), nn.Flatten(), nn.Linear(width, 2))


NETWORKS = {
    "norms": (normed, (1, 4, 4)),
    "attention": (attention, (3, 4)),
    "tied embedding": (tied, None),
    "embedding": (lambda: ending(nn.Embedding(5, 2, padding_idx=1), width=6), None),
    "products": (products, (2, 3)),
    "strided 1-d": (lambda: ending(nn.Conv1d(2, 3, 2, 2, 1, dilation=2), width=9), (2, 6)),
    "3-d": (lambda: ending(nn.Conv3d(1, 2, (1, 2, 3), padding=(0, 1, 0)), width=12), (1, 2, 2, 3)),
    "one position": (lambda: ending(nn.Conv2d(2, 3, 2), width=3), (2, 2, 2)),
    "many channels": (lambda: ending(nn.Conv1d(6, 7, 2), width=14), (6, 3)),
    "transposed": (lambda: ending(nn.ConvTranspose1d(2, 2, 2, 2), width=8), (2, 2)),
    "tokens in place": (lambda: ending(nn.Linear(3, 2), nn.ReLU(inplace=True), width=6), (3, 3)),
    "weight norm": (
        lambda: ending(nn.utils.parametrizations.weight_norm(nn.Linear(3, 4)), width=4),
        (3,),
    ),
    "used twice": (
        lambda: Net(lambda net, x: net.layer(net.layer(x).tanh()), layer=nn.Linear(2, 2)),
        (2,),
    ),
    "tokens first": (
        lambda: Net(
            lambda net, x: net.layer(x.transpose(0, 1)).tanh().cumprod(0)[-1], layer=nn.Linear(2, 2)
        ),
        (3, 2),
    ),
    "changed outputs": (
        lambda: Net(lambda net, x: net.layer(x).mul_(3), layer=nn.Linear(3, 2)),
        (3,),
    ),
    "recurrent": (
        lambda: Net(
            lambda net, x: net.head(net.cell(x)[0][:, -1]),
            cell=nn.LSTM(2, 2, batch_first=True),
            head=nn.Linear(2, 2),
        ),
        (3, 2),
    ),
}


@pytest.fixture(params=NETWORKS)
def case(request, make_problem):
    build, shape = NETWORKS[request.param]

    def draw(rows):
        return torch.randn(rows, *shape) if shape else torch.randint(5, (rows, 3))

    return make_problem("classification", build(), draw, rows=6)


def test_structures_match_dense_formulas(case):
    ggn, identity = case.ggn(), torch.eye(len(case.weights()))
    for structure, curvature in [("full", ggn), ("diag", ggn * identity)]:
        laplace = Laplace(case.model, "classification", "all", structure, prior_precision=1.0)
        laplace.fit(case.batches(4))
        case.assert_covariance(laplace, case.joint(curvature + identity))

    laplace = Laplace(case.model, "classification", "all", "kron", prior_precision=1.0)
    laplace.fit(case.batches(4))
    blocks = [
        torch.kron(*factors) if len(factors) == 2 else factors[0].squeeze() for factors in laplace.H
    ]
    curvature = torch.block_diag(*[block if block.ndim == 2 else block.diag() for block in blocks])
    case.assert_covariance(laplace, case.joint(curvature + identity))


@pytest.mark.parametrize("name", ["tied embedding", "embedding", "products", "attention"])
def test_these_layers_take_no_pass_for_each_row(name):
    build, shape = NETWORKS[name]
    x = torch.randn(30, *shape) if shape else torch.randint(5, (30, 3))
    model, rows = build(), []
    laplace = Laplace(model, "classification", "all", prior_precision=1.0)
    laplace.fit((x, torch.zeros(30)))
    model.register_forward_pre_hook(lambda _, given: rows.append(len(given[0])))
    laplace(x)
    assert rows == [30]


def test_a_weight_stored_inputs_by_outputs_has_its_kronecker_factors(make_problem):
    case = make_problem("regression", products(), lambda rows: torch.randn(rows, 2, 3))
    laplace = Laplace(case.model, "regression", "all", prior_precision=1.0, sigma_noise=1.0)
    laplace.fit(case.batches())
    first, second = laplace.H[0]
    inputs = case.x.flatten(0, 1)
    torch.testing.assert_close(first, inputs.T @ inputs / len(inputs))
    precision = laplace.posterior_precision.to_matrix()
    torch.testing.assert_close(precision[:12, :12], first.kron(second) + torch.eye(12))
    offsets = laplace.sample(4000) - case.weights()
    torch.testing.assert_close(
        laplace.square_norm(offsets[0] + case.weights()), offsets[0] @ precision @ offsets[0]
    )
    # Whitened, each entry of the covariance has a standard error of at most 0.023.
    white = offsets @ torch.linalg.cholesky(precision)
    assert (white.T.cov() - torch.eye(len(precision))).abs().max() < 0.1


def test_frozen_weights_are_shared_and_a_change_to_them_is_noticed(problem):
    frozen, seen = problem.model[0].requires_grad_(False).weight, set()
    problem.model[0].register_forward_pre_hook(lambda layer, _: seen.add(layer.weight.data_ptr()))
    laplace = Laplace(problem.model, problem.likelihood, "all")
    laplace.fit(problem.batches())
    assert seen == {frozen.data_ptr()}
    frozen.mul_(2)
    with pytest.raises(InputError, match=r'"0\.weight" has been changed since the fit'):
        laplace(problem.new)
    laplace.fit(problem.batches())
    torch.testing.assert_close(laplace.predict(problem.new)[0], problem.model(problem.new))


def test_a_frozen_embedding_that_rescales_itself_does_so_in_a_copy():
    words = nn.Embedding(5, 2, max_norm=0.1).requires_grad_(False)
    model, before, x = ending(words, width=6), words.weight.clone(), torch.randint(5, (8, 3))
    laplace = Laplace(model, "classification")
    laplace.fit((x, torch.arange(8) % 2))
    mean = laplace.predict(x)[0]
    assert torch.equal(words.weight, before)
    torch.testing.assert_close(mean, model(x))


def test_outputs_without_a_gradient_are_refused(problem):
    model = Net(lambda net, x: net.inner(x).detach(), inner=problem.model)
    with pytest.raises(InputError, match="No gradient leads"):
        Laplace(model, problem.likelihood).fit(problem.batches())


def test_kron_gives_norm_layers_their_exact_diagonal(make_problem):
    case = make_problem("classification", normed(), lambda rows: torch.randn(rows, 1, 4, 4), rows=6)
    laplace = Laplace(case.model, "classification", "all", "kron")
    laplace.fit(case.batches())
    named = dict(case.model.named_parameters())
    diagonals = case.ggn().diag().split([each.numel() for each in named.values()])
    for name, factors, diagonal in zip(named, laplace.H, diagonals, strict=True):
        if name.split(".")[0] in ("norm", "group", "layer"):
            torch.testing.assert_close(factors[0], diagonal)
        elif name != "second.weight":
            assert factors[0].ndim == 2


def test_interleaved_rows_keep_their_kronecker_factors(make_problem):
    case = make_problem("regression", attention(), lambda rows: torch.randn(rows, 3, 4))
    laplace = Laplace(case.model, "regression", "all", "kron")
    laplace.fit(case.batches())
    for (name, parameter), factors in zip(case.model.named_parameters(), laplace.H, strict=True):
        assert len(factors) == parameter.ndim, name


def test_frozen_tensors_are_left_out(make_problem):
    case = make_problem()
    case.model[0].requires_grad_(False)
    thawed, last = (
        Laplace(case.model, "regression", each, "full") for each in ("all", "last_layer")
    )
    for laplace in (thawed, last):
        laplace.fit(case.batches())
    torch.testing.assert_close(thawed.H, last.H)
    case.model.requires_grad_(False)
    thawed.fit(case.batches())
    assert thawed.n_params == len(case.weights())


@pytest.mark.parametrize(
    ("reduction", "pool"),
    [
        ("pick_first", lambda h: h[:, 0]),
        ("pick_last", lambda h: h[:, -1]),
        ("average", lambda h: h.mean(1)),
    ],
)
def test_feature_reduction_equals_pooling_before_the_layer(make_problem, reduction, pool):
    head = nn.Linear(3, 2)
    before = Net(lambda net, x: net.head(pool(x.tanh())), head=head)
    after = Net(lambda net, x: pool(net.head(x.tanh())), head=head)
    case = make_problem("classification", before, lambda rows: torch.randn(rows, 4, 3))
    plain = Laplace(before, "classification")
    reduced = Laplace(after, "classification", feature_reduction=reduction)
    for laplace in (plain, reduced):
        laplace.fit(case.batches())
    case.assert_covariance(reduced, plain.predict_latent(case.new, joint=True)[1])


def test_dictionary_batches_of_changing_length():
    def forward(net, data):
        return net.head((net.layer(data["x"]).tanh() * data["mask"][..., None]).sum(1))

    model = Net(forward, layer=nn.Linear(2, 3), head=nn.Linear(3, 2))
    x, y = torch.randn(8, 3, 2), torch.randint(2, (8,))
    mask = torch.ones(8, 3)
    mask[:4, 1:] = 0
    padded = {"x": x, "mask": mask, "y": y}
    short = {"x": x[:4, :1], "mask": mask[:4, :1], "y": y[:4]}
    found = []
    for data in ([padded], [short, {key: value[4:] for key, value in padded.items()}]):
        laplace = Laplace(model, "classification", "all", "full", dict_key_x="x", dict_key_y="y")
        laplace.fit(data)
        found.append(laplace(padded))
    torch.testing.assert_close(*found)
    torch.testing.assert_close(laplace(short), found[0][:4])


def test_the_callers_network_and_data_are_not_changed():
    model = nn.Sequential(nn.ReLU(inplace=True), normed()).train()
    model[1].drop.eval()
    model[1].first.requires_grad_(False)
    model[1].head.weight.grad = torch.ones(2, 4)
    x, y = torch.randn(8, 1, 4, 4), torch.randint(2, (8,))
    original, given = copy.deepcopy(model.state_dict()), x.clone()

    def flags():
        parameters = list(model.parameters())
        return (
            [part.training for part in model.modules()],
            [(id(each), each.requires_grad, each.grad is None) for each in parameters],
        )

    before = flags()
    laplace = Laplace(model, "classification", "all", enable_backprop=True)
    laplace.fit((x, y))
    laplace(x, "nn", n_samples=2)
    laplace(x.clone().requires_grad_())[0, 0].backward()
    ELLA(model, "classification", 6, 2).fit((x, y))
    VaLLA(model, "classification", num_inducing=2).fit(2, 0.1, (x, y))
    assert flags() == before
    assert torch.equal(model[1].head.weight.grad, torch.ones(2, 4))
    assert all(torch.equal(value, original[key]) for key, value in model.state_dict().items())
    assert torch.equal(x, given)


def test_a_fit_keeps_the_weights_it_saw(problem):
    laplace = Laplace(problem.model, problem.likelihood, "all")
    laplace.fit(problem.batches())
    before = laplace.predict(problem.new)
    with torch.no_grad():
        problem.model[0].weight.mul_(2)
    torch.testing.assert_close(laplace.predict(problem.new), before, rtol=0, atol=0)
    laplace.fit(problem.batches())
    torch.testing.assert_close(laplace.predict(problem.new)[0], problem.model(problem.new))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_it_works_with_autograd_turned_off(problem, mode):
    plain, quiet = (Laplace(problem.model, problem.likelihood, "all") for _ in range(2))
    plain.fit(problem.batches())
    plain.optimize_prior_precision(n_steps=3)
    with mode():
        quiet.fit((problem.x.clone(), problem.y.clone()))
        quiet.optimize_prior_precision(n_steps=3)
        found = quiet.predict(problem.new.clone())
    torch.testing.assert_close(found, plain.predict(problem.new))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.1)])
@pytest.mark.parametrize("structure", ["kron", "full", "diag", "lowrank", "gp"])
def test_lower_precisions_agree(problem, structure, dtype, tolerance):
    found = []
    for model in (problem.model, copy.deepcopy(problem.model).to(dtype)):
        rows = 20 if structure == "gp" else None
        laplace = Laplace(model, problem.likelihood, "all", structure, n_subset=rows)
        laplace.fit(problem.batches())
        laplace.optimize_prior_precision(n_steps=2)
        found.append(laplace.predict(problem.new)[1])
    assert found[1].dtype == torch.float32
    assert (found[1] - found[0]).abs().max() < tolerance * found[0].max()
