"""`burnish train`, on narrow networks and a few images."""

import base64
import copy
import functools
import re
import signal
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from command_checks import COMMAND, burnish_json, refusal
from safetensors.torch import load_file
from training_checks import NETWORKS, as_floats, batches, load_weights, take_step, write_idx

SIDE, CLASSES, BATCH, WIDTH = 24, 3, 4, 4
LABELS = np.arange(60) % CLASSES
# Noise, on which the class is a bright band.
IMAGES = np.random.default_rng(0).integers(128, size=(60, SIDE, SIDE, 1), dtype="u1")
IMAGES[np.arange(SIDE) // 8 == LABELS[:, None]] += 127
TRAINED, TESTED = slice(50), slice(50, None)


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """Threads that wait for one another are very slow on a busy machine."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def data(tmp_path):
    (folder := tmp_path / "data").mkdir()
    for split, part in [("train", TRAINED), ("t10k", TESTED)]:
        write_idx(folder / f"{split}-images-idx3-ubyte.gz", IMAGES[part, ..., 0])
        write_idx(folder / f"{split}-labels-idx1-ubyte", LABELS[part])
    return folder


def command(network, data, *more, device="cpu", batch=BATCH, output="run"):
    sizes = ["--batch", batch, "--width", WIDTH]
    return ["train", network, "--data", data, "-o", data.parent / output, "--device", device, *sizes, *more]


def pictures_in(result):
    """The report's bitmaps as [height, width, colour], with their captions."""
    for digits, caption in re.findall(r'base64,([^"]*)"><figcaption>([^<]*)', Path(result["report"]).read_text()):
        bitmap = base64.b64decode(digits)
        width, height = struct.unpack_from("<II", bitmap, 18)
        yield np.frombuffer(bitmap, "u1", offset=54).reshape(height, width, 3)[::-1, :, ::-1], caption


OPTIMIZERS = {
    "sgd": functools.partial(torch.optim.SGD, momentum=0.8),
    "adam": functools.partial(torch.optim.Adam, betas=(0.8, 0.999)),
    "adamw": functools.partial(torch.optim.AdamW, betas=(0.8, 0.999)),
}


@pytest.mark.parametrize(
    ("network", "kind", "rate"),
    [
        *(("conv6", kind, 2e-3) for kind in OPTIMIZERS),
        ("vgg16", "sgd", 2e-3),
        ("resnet18", "sgd", 1e-4),
        ("cyclegan", "sgd", 2e-6),  # its gradients are hundreds of times as large as its weights
    ],
)
def test_losses_and_weights_follow_pytorchs(network, kind, rate, data, device):
    options = ["--optimizer", kind, "--lr", rate, "--momentum", 0.8, "--weight-decay", 0.5, "--epochs", 1]
    options += ["--dropout", 0, "--no-shuffle", *(["--domains", "0,1"] if network == "cyclegan" else [])]
    run = command(network, data, *options, device=device)
    model = NETWORKS[network](1, SIDE, WIDTH, CLASSES)
    load_weights(model, load_file(burnish_json(*run, "--steps", 0)["checkpoint"]))
    first = copy.deepcopy(model.state_dict())
    result = burnish_json(*run, "--steps", 3)

    optimizer = OPTIMIZERS[kind](model.parameters(), rate, weight_decay=0.5)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, result["steps_per_epoch"])
    for step, batch in zip(range(3), batches(model, IMAGES[TRAINED], LABELS[TRAINED], BATCH), strict=False):
        own = {name: curve[step] for name, curve in result["losses"].items()}
        assert own == pytest.approx(take_step(model, optimizer, batch), rel=1e-3)
        schedule.step()
    saved = load_file(result["checkpoint"])
    for name, expected in model.state_dict().items():
        if expected.is_floating_point():
            # One ReLU that rounds to the other side of zero moves a few elements far, so whole tensors are compared.
            assert (saved[name] - expected).norm() < 0.02 * (expected - first[name]).norm(), name

    with torch.no_grad():
        if network == "cyclegan":
            (real, _), (translated, _), *_ = pictures_in(result)
            expected = model.generator_ab(as_floats(real[None, ..., :1]))
            torch.testing.assert_close(as_floats(translated[None, ..., :1]), expected, rtol=0, atol=0.02)
        else:
            said = model.eval()(as_floats(IMAGES[TESTED])).argmax(1).numpy()
            assert result["accuracy"] == pytest.approx((said == LABELS[TESTED]).mean())


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_learns(dtype, data, device):
    result = burnish_json(*command("conv6", data, "--dtype", dtype, "--lr", 3e-3, "--epochs", 5, device=device))
    assert result["epoch_accuracies"][4] == result["accuracy"] == 1


def test_resumes_exactly_after_a_kill(data, device):
    run = ["--epochs", 1000, "--checkpoint-every", 0]
    killed = command("vgg16", data, *run, device=device, output="killed")
    checkpoint = data.parent / "killed" / "checkpoint.safetensors"
    with subprocess.Popen([COMMAND, *map(str, killed)], stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("step 15 ") for line in process.stderr)
        process.kill()
    last = len(load_file(checkpoint)["history.losses"]) + 15
    burnish_json(*killed, "--steps", last)
    whole = burnish_json(*command("vgg16", data, "--epochs", 1000, "--steps", last, device=device))
    assert checkpoint.read_bytes() == Path(whole["checkpoint"]).read_bytes()


def test_an_interrupt_saves(data):
    run = [COMMAND, *map(str, command("conv6", data, "--epochs", 10**6))]
    with subprocess.Popen(run, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as process:
        assert any("test accuracy" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "run the same command to resume" in process.stderr.read()
    assert process.returncode == 1


def test_a_diverged_loss_keeps_the_last_good_checkpoint(data):
    run = command("conv6", data, "--optimizer", "sgd", "--lr", 30, "--checkpoint-every", 0)
    result = burnish_json(*run, status=1)
    assert f"diverged at step {result['steps'] + 1}" in result["error"]
    saved = load_file(result["checkpoint"])
    assert len(saved["history.losses"]) == result["checkpoint_step"] == result["steps"] - 1
    assert all(tensor.isfinite().all() for tensor in saved.values())


def test_a_batch_that_cannot_fit_is_refused_with_the_largest_that_would(data):
    fitting = burnish_json(*command("conv6", data, "--steps", 0, output="other"))["memory_bytes"]
    error = refusal(*command("conv6", data, "--memory", (fitting + 1) / 2**30, batch=48))
    assert f"the largest that fits is --batch {BATCH}" in error
    assert "no batch fits" in refusal(*command("conv6", data, "--memory", 1e-6))
    assert not (data.parent / "run").exists()


def test_resumes_only_its_own_checkpoint(data):
    run = command("conv6", data, "--steps", 1)
    burnish_json(*run)
    assert "--force" in refusal(*run, "--lr", 0.5)
    checkpoint = data.parent / "run" / "checkpoint.safetensors"
    whole = checkpoint.read_bytes()
    for damaged, cause in [(whole[:-1], "cut short"), (whole[:-1] + b"\x7f", "damaged"), (b"text", "header")]:
        checkpoint.write_bytes(damaged)
        assert re.search(f"checkpoint.safetensors: .*{cause}", refusal(*run))
    assert burnish_json(*run, "--force")["steps"] == 1


@pytest.mark.parametrize(
    ("network", "options", "cause"),
    [
        ("conv6", ["--lr", "nan"], "--lr must be"),
        ("conv6", ["--dtype", "fp16"], "float32 or bfloat16"),
        ("conv6", ["--checkpoint-every", "often"], "--checkpoint-every needs a time"),
        ("conv6", ["--image-size", 32], "applies to folders of images"),
        ("conv6", ["--domains", "0,1"], "applies to cyclegan"),
        ("cyclegan", [], "two of 0, 1, 2"),
        ("cyclegan", ["--domains", "0,7"], "two of 0, 1, 2"),
    ],
)
def test_refuses_options(network, options, cause, data):
    assert cause in refusal(*command(network, data, *options))


def test_refuses_idx_files_that_do_not_agree(data):
    assert "more than the 50 images" in refusal(*command("conv6", data, batch=51))
    labels, images = data / "train-labels-idx1-ubyte", data / "train-images-idx3-ubyte.gz"
    write_idx(labels, LABELS[:7])
    assert "has 7 labels" in refusal(*command("conv6", data))
    labels.write_bytes(labels.read_bytes()[:-1])
    assert f"{labels} has 6 bytes" in refusal(*command("conv6", data))
    images.write_bytes(images.read_bytes()[:-20])
    assert str(images) in refusal(*command("conv6", data))


def write_png(path, image):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = struct.pack(">II5B", image.shape[1], image.shape[0], 8, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in image))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b""))


def write_jpeg(path, image):
    portable = f"P6 {image.shape[1]} {image.shape[0]} 255\n".encode() + image.tobytes()
    subprocess.run(["cjpeg", "-quality", "100", "-sample", "1x1", "-outfile", path], input=portable, check=True)


COLOURED = np.random.default_rng(1).integers(256, size=(4, 32, 32, 3), dtype="u1")


def test_reads_cifar(tmp_path):
    (data := tmp_path / "cifar").mkdir()
    records = b"".join(bytes([i % 2]) + image.transpose(2, 0, 1).tobytes() for i, image in enumerate(COLOURED))
    for name in ["data_batch_1.bin", "data_batch_2.bin", "test_batch.bin"]:
        (data / name).write_bytes(records)
    result = burnish_json(*command("conv6", data, "--steps", 0))
    assert result["steps_per_epoch"] == 2
    np.testing.assert_array_equal([picture for picture, _ in pictures_in(result)], COLOURED)
    (data / "test_batch.bin").write_bytes(records[1:])
    assert "test_batch.bin has" in refusal(*command("conv6", data))


def test_reads_folders_of_images_and_names_one_that_it_cannot(tmp_path):
    data = tmp_path / "images"
    write_png(data / "<cat>" / "1.png", COLOURED[0])
    write_png(data / "<cat>" / "2.png", np.pad(COLOURED[1].repeat(2, 0).repeat(2, 1), [(0, 0), (9, 9), (0, 0)]))
    write_png(data / "dog" / "nested" / "3.jpg", COLOURED[2])
    write_jpeg(jpeg := data / "dog" / "z.JPG", COLOURED[3])
    for name in ["notes.txt", "._1.png"]:
        (data / "dog" / name).write_text("not an image")
    pictures, captions = zip(*pictures_in(burnish_json(*command("conv6", data, "--steps", 0))), strict=True)
    np.testing.assert_array_equal(pictures[:3], COLOURED[:3])
    np.testing.assert_allclose(pictures[3], COLOURED[3].astype(int), atol=5)
    assert [caption.split()[-1] for caption in captions] == ["&lt;cat&gt;", "&lt;cat&gt;", "dog", "dog"]

    for path in [jpeg, data / "<cat>" / "2.png"]:
        whole = path.read_bytes()
        for damaged in [whole[: len(whole) // 2], whole[:12], b""]:
            path.write_bytes(damaged)
            assert f"cannot read the image {path}" in refusal(*command("conv6", data))
        path.write_bytes(whole)
