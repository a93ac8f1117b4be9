"""Fourier adapters in whole models. Adapted layers are 16 x 16 where they can be, so that tests share kernels."""

import copy
import json
import os
import runpy
import sys
from pathlib import Path

import pytest
import torch
import transformers
from fourier_checks import randomize
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch_checks import fresh_torch  # noqa: F401

from burnish import InputError, fourier

EXAMPLE = Path(__file__).parents[2] / "examples/fourier_finetune.py"
NO_DROPOUT = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}


def encoder(width=16, layers=2, labels=2):
    torch.manual_seed(0)
    sizes = {"hidden_size": width, "intermediate_size": width, "num_hidden_layers": layers, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=20, num_labels=labels, initializer_range=0.2, **sizes, **NO_DROPOUT)
    return transformers.BertForSequenceClassification(config)


def decoder():
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=20, n_embd=16, n_layer=2, n_head=2, n_positions=8, bos_token_id=0, eos_token_id=0
    )
    return transformers.GPT2LMHeadModel(config).eval()


def adapted_encoder(**settings):
    return fourier.apply(encoder(), ["query", "value"], trainable="classifier", **settings)


def as_if_trained(model):
    for layer in fourier.adapters(model).values():
        randomize(layer)
    return model


def sentences(count=8, device="cpu"):
    ids = torch.randint(20, (count, 6), generator=torch.Generator().manual_seed(1)).to(device)
    return {"input_ids": ids, "labels": ids[:, 0] % 2}


def gradients(model, batch):
    model.zero_grad()
    model(**batch).loss.backward()
    return [each.grad for each in model.parameters() if each.requires_grad]


def test_only_adapters_and_the_head_train_and_nothing_changes_at_first():
    model, batch = adapted_encoder(), sentences()
    assert torch.equal(model(**batch).logits, encoder()(**batch).logits)
    trained = {name.rpartition(".")[2] for name, each in model.bert.named_parameters() if each.requires_grad}
    assert trained == {"coefficients", "router"}
    assert model.classifier.weight.requires_grad
    assert len(fourier.adapters(model)) == 4


def test_targets_are_ends_of_names_or_a_regular_expression_or_all_but_the_output():
    assert [*fourier.adapters(fourier.apply(encoder(), r".*\.1\..*key"))] == ["bert.encoder.layer.1.attention.self.key"]
    assert [*fourier.adapters(fourier.apply(encoder(), "pooler.dense"))] == ["bert.pooler.dense"]
    assert len(fourier.adapters(fourier.apply(decoder()))) == 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"targets": ["query", "q_proj"]}, "'q_proj' matches no frozen linear layer; the model has 14, .* query, key"),
        ({"targets": "(query"}, "nor a regular expression"),
        ({"targets": []}, "nothing to adapt"),
        ({"trainable": "head"}, "'head' matches no module"),
        ({"experts": 2, "top_k": 3}, "top_k is 3, but there are only 2 experts"),
        ({"experts": 10}, "layer '.*query': its 16 inputs have 9 frequencies, too few for 10 experts"),
        ({"coefficients": 10}, "layer 'classifier': 10 coefficients .* 16 inputs, 2 outputs .* a band holds 4"),
        ({"coefficients": 0}, "coefficients must be a whole number"),
        ({"scale": float("nan")}, "scale must be a number"),
        ({"rank": 4}, "no setting 'rank'"),
    ],
)
def test_bad_settings_are_refused_and_leave_the_model_alone(arguments, message):
    model = encoder()
    with pytest.raises(InputError, match=message):
        fourier.apply(model, **arguments)
    assert not fourier.adapters(model)
    assert all(each.requires_grad for each in model.parameters())


def test_a_saved_adapter_loads_with_its_head_and_trains_on(tmp_path):
    model, batch = as_if_trained(adapted_encoder()), sentences()
    model.classifier.bias.data += 1
    fourier.save(torch.compile(model), tmp_path)
    path = tmp_path / "fourier_config.json"
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    loaded = fourier.load(encoder(), tmp_path)
    assert torch.equal(loaded(**batch).logits, model(**batch).logits)
    torch.testing.assert_close(gradients(loaded, batch), gradients(model, batch))
    with pytest.raises(InputError, match="already has 4 adapted layers"):
        fourier.load(loaded, tmp_path)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"width": 8}, "layer '.*0.attention.self.query', of 16 inputs and 16 outputs, but here .* 8 and 8"),
        ({"layers": 1}, "layer '.*1.attention.self.query', .* not among this model's 8 linear layers"),
        ({"labels": 3}, r"'classifier.bias' is \[2\], but here that is \[3\]"),
    ],
)
def test_an_adapter_for_another_model_is_refused(tmp_path, other, message):
    fourier.save(adapted_encoder(), tmp_path)
    model = encoder(**other)
    with pytest.raises(InputError, match=f"for another model: .*{message}"):
        fourier.load(model, tmp_path)
    assert not fourier.adapters(model)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 2}, "version 2"), ({"format": "lora"}, "not written by"), ({"layers": [1]}, "damaged")],
)
def test_other_files_are_refused(tmp_path, change, message):
    fourier.save(adapted_encoder(), tmp_path)
    path = tmp_path / "fourier_config.json"
    os.truncate(tmp_path / "fourier_adapter.safetensors", 100)
    with pytest.raises(InputError, match=r"cannot read .*safetensors"):
        fourier.load(encoder(), tmp_path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        fourier.load(encoder(), tmp_path)


def test_one_expert_merges_into_a_plain_checkpoint(tmp_path):
    model, ids = as_if_trained(fourier.apply(decoder(), ["attn.c_proj", "lm_head"], experts=1)), torch.arange(6)[None]
    expected = model(ids).logits
    assert not torch.allclose(expected, decoder()(ids).logits, atol=0.1)
    fourier.merge(model).save_pretrained(tmp_path)
    assert model.state_dict().keys() == decoder().state_dict().keys()
    torch.testing.assert_close(transformers.GPT2LMHeadModel.from_pretrained(tmp_path)(ids).logits, expected)


def test_a_routed_adapter_does_not_merge():
    with pytest.raises(InputError, match="routes tokens among 4 experts"):
        fourier.merge(adapted_encoder())


def test_a_decoder_stays_causal_and_generates_alike_with_its_cache():
    model, ids = as_if_trained(fourier.apply(decoder(), "attn.c_proj")), torch.arange(1, 7)[None]
    torch.testing.assert_close(model(ids).logits[:, :3], model(ids[:, :3]).logits)
    cached, plain = (model.generate(ids[:, :3], max_new_tokens=4, use_cache=each) for each in (True, False))
    assert torch.equal(cached, plain)


def test_pytorch_s_own_encoder_does_not_skip_its_adapters_in_inference():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 16, batch_first=True), 1).eval()
    assert [*fourier.adapters(as_if_trained(fourier.apply(model)))] == ["layers.0.linear1", "layers.0.linear2"]
    x, padding = torch.randn(2, 3, 16), torch.tensor([[False, False, True], [False] * 3])
    expected = model(x, src_key_padding_mask=padding)
    with torch.no_grad():
        torch.testing.assert_close(model(x, src_key_padding_mask=padding), expected)


@pytest.mark.parametrize("shape", [(16,), (0, 16), (2, 1, 3, 16)])
def test_inputs_have_any_rank_and_strides(shape):
    layer = as_if_trained(fourier.apply(nn.Sequential(nn.Linear(16, 16))))[0]
    x = torch.randn(*shape, 2)[..., 0].requires_grad_()
    layer(x).sum().backward()
    torch.testing.assert_close(layer(x), layer(x.reshape(-1, 16).contiguous()).view(shape))
    assert layer.coefficients.grad.isfinite().all()


@pytest.mark.parametrize("reentrant", [False, True])
def test_gradient_checkpointing_gives_the_same_gradients(reentrant):
    model = as_if_trained(adapted_encoder())
    expected = gradients(model, sentences())
    model.gradient_checkpointing_enable({"use_reentrant": reentrant})
    torch.testing.assert_close(gradients(model, sentences()), expected)


def test_autocast_computes_in_halves_and_trains_in_float32(device):
    # Every expert is taken, so that rounding cannot change a choice.
    model, batch = as_if_trained(adapted_encoder(top_k=4, scale=1).to(device)), sentences(device=device)
    expected = torch.cat([each.flatten() for each in gradients(model, batch)])
    model.zero_grad()
    with torch.autocast(device, torch.bfloat16):
        assert model.bert.encoder.layer[0].attention.self.query(torch.ones(16, device=device)).dtype == torch.bfloat16
        loss = model(**batch).loss
    loss.backward()
    found = torch.cat([each.grad.flatten() for each in model.parameters() if each.requires_grad])
    assert found.dtype == torch.float32
    assert (found - expected).norm() < 0.1 * expected.norm()


@pytest.mark.parametrize("checkpointed", [False, True])
def test_torch_compile_takes_the_model_whole_at_any_length(checkpointed):
    model = as_if_trained(fourier.apply(nn.Sequential(nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 16))))
    forward = (lambda x: checkpoint(model, x, use_reentrant=False)) if checkpointed else model
    compiled = torch.compile(forward, backend="aot_eager", fullgraph=True, dynamic=True)
    trained = [each for each in model.parameters() if each.requires_grad]
    for x in [torch.randn(2, 3, 16), torch.randn(4, 5, 16)]:
        torch.testing.assert_close(
            *(torch.autograd.grad(each(x).square().sum(), trained) for each in (compiled, model))
        )


def test_ddp_finds_a_gradient_for_every_parameter(tmp_path):
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        model = as_if_trained(adapted_encoder())
        expected = gradients(copy.deepcopy(model), sentences())
        shared = nn.parallel.DistributedDataParallel(model)
        for _ in range(2):  # a parameter without one is an error in the second step
            torch.testing.assert_close(gradients(shared, sentences()), expected)
        assert fourier.adapters(shared).keys() == fourier.adapters(model).keys()
    finally:
        torch.distributed.destroy_process_group()


@pytest.mark.parametrize("is_decoder", [False, True])
def test_the_trainer_lowers_the_loss_and_resumes_exactly(tmp_path, is_decoder):
    batch = sentences(16)
    if is_decoder:
        batch["labels"] = batch["input_ids"]

    def train(resumed):
        model = fourier.apply(decoder(), "attn.c_proj") if is_decoder else adapted_encoder()
        before = model(**batch).loss
        options = {"max_steps": 6, "save_steps": 3, "learning_rate": 3e-3, "use_cpu": True, "disable_tqdm": True}
        rows = [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]
        arguments = transformers.TrainingArguments(tmp_path, gradient_checkpointing=True, **options)
        transformers.Trainer(model, arguments, train_dataset=rows).train(resumed)
        assert model.eval()(**batch).loss < before
        return model.state_dict()

    torch.testing.assert_close(train(None), train(str(tmp_path / "checkpoint-3")))


def test_the_report_has_energy_by_band_and_experts_by_task(tmp_path):
    model, batch = as_if_trained(adapted_encoder()), sentences()
    name, layer = next(iter(fourier.adapters(model).items()))
    layer.coefficients.data[[0, 1, 3]] = 0
    mask = torch.arange(6).expand(8, 6) < 4
    tasks = {"<whole>": [batch["input_ids"]], "padded": [batch | {"attention_mask": mask}] * 2}
    spectra = fourier.report(model, tmp_path / "report.html", tasks=tasks)
    assert spectra.energies[name] == pytest.approx([0, 0, layer.weight_change().square().sum().item(), 0], 1e-5, 1e-6)
    assert [sum(spectra.choices[task][name]) for task in tasks] == [2 * 48, 2 * 64]
    assert "&lt;whole&gt;" in (tmp_path / "report.html").read_text()
    assert model.training


def test_the_report_takes_any_change_of_weights(tmp_path):
    model = encoder()
    model.bert.pooler.dense.weight.data += 1 + torch.cos(torch.pi * torch.arange(16)) / 2
    spectra = fourier.report(model, tmp_path / "report.html", base=encoder(), bands=4)
    assert spectra.energies == {"bert.pooler.dense": pytest.approx([256, 0, 0, 64], abs=1e-3)}


def test_the_example_trains_on_labelled_files(tmp_path, monkeypatch, capsys):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "film"]
    transformers.BertTokenizer({word: number for number, word in enumerate(words)}).save_pretrained(tmp_path / "model")
    encoder().bert.save_pretrained(tmp_path / "model")
    (tmp_path / "mood.tsv").write_text("up\tgood film\ndown\tbad film\n\n" * 10, encoding="utf-8-sig", newline="\r\n")
    arguments = [tmp_path / "mood.tsv", "--model", tmp_path / "model", "-o", tmp_path / "out", "--device", "cpu"]
    monkeypatch.setattr(sys, "argv", ["example", *map(str, arguments), "--epochs", "20"])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert "mood: 100.0%" in capsys.readouterr().out
    assert json.loads((tmp_path / "out/labels.json").read_text()) == {"mood": ["down", "up"]}
    assert (tmp_path / "out/report.html").exists()
