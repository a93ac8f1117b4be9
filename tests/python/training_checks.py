"""The networks of `burnish train` in PyTorch, with the same names for their weights, and files of data for both."""

import gzip
import math
import struct

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


class Plain(nn.Module):
    def __init__(self, stages, classifier, channels, *, rounds_up):
        super().__init__()
        self.features, self.classifier = nn.Sequential(), nn.Sequential(*classifier)
        for count, width in stages:
            for _ in range(count):
                self.features.extend([nn.Conv2d(channels, width, 3, padding=1), nn.ReLU(inplace=True)])
                channels = width
            self.features.append(nn.MaxPool2d(2, ceil_mode=rounds_up))

    def forward(self, x):
        return self.classifier(self.features(x).flatten(1))


def conv6(channels, side, width, classes):
    wide = 4 * width
    dense = [nn.Linear(wide * (side // 8) ** 2, wide), nn.ReLU(), nn.Linear(wide, wide), nn.ReLU()]
    return Plain([(2, width), (2, 2 * width), (2, wide)], [*dense, nn.Linear(wide, classes)], channels, rounds_up=False)


def vgg16(channels, side, width, classes):
    """Without dropout, whose draws would differ."""
    stages = [(2, width), (2, 2 * width), (3, 4 * width), (3, 8 * width), (3, 8 * width)]
    wide = 64 * width
    dense = [nn.Linear(8 * width * math.ceil(side / 32) ** 2, wide), nn.ReLU(), nn.Identity()]
    dense += [nn.Linear(wide, wide), nn.ReLU(), nn.Identity(), nn.Linear(wide, classes)]
    return Plain(stages, dense, channels, rounds_up=True)


def convolution(inputs, outputs, taps, stride=1, padding=None, **options):
    padding = taps // 2 if padding is None else padding
    return nn.Conv2d(inputs, outputs, taps, stride, padding, **{"bias": False} | options)


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = convolution(inputs, outputs, 3, stride), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = convolution(outputs, outputs, 3), nn.BatchNorm2d(outputs)
        shortcut = [convolution(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs)] if stride > 1 else []
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, x):
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())) + self.downsample(x)).relu_()


class ResNet18(nn.Module):
    def __init__(self, channels, side, width, classes):
        super().__init__()
        self.conv1 = convolution(channels, width, *((7, 2) if side > 64 else (3, 1)))
        self.bn1, self.pool = nn.BatchNorm2d(width), nn.MaxPool2d(3, 2, 1) if side > 64 else nn.Identity()
        for stage in range(4):
            blocks = Block(width << max(stage - 1, 0), width << stage), Block(width << stage, width << stage)
            self.add_module(f"layer{stage + 1}", nn.Sequential(*blocks))
        self.fc = nn.Linear(8 * width, classes)

    def forward(self, x):
        x = self.pool(self.bn1(self.conv1(x)).relu_())
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3)))


class Generator(nn.Module):
    def __init__(self, channels, side, width):
        super().__init__()
        self.first = convolution(channels, width, 7, padding_mode="reflect")
        self.down = nn.ModuleList(convolution(width << i, 2 * width << i, 3, 2) for i in [0, 1])
        self.blocks = nn.ModuleList(
            nn.ModuleList(convolution(4 * width, 4 * width, 3, padding_mode="reflect") for _ in range(2))
            for _ in range(9 if side >= 256 else 6)
        )
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * width << i, width << i, 3, 2, 1, 1, bias=False) for i in [1, 0])
        self.last = convolution(width, channels, 7, padding_mode="reflect", bias=True)

    def forward(self, x):
        for layer in [self.first, *self.down]:
            x = F.instance_norm(layer(x)).relu()
        for first, second in self.blocks:
            x = x + F.instance_norm(second(F.instance_norm(first(x)).relu()))
        for layer in self.up:
            x = F.instance_norm(layer(x)).relu()
        return self.last(x).tanh()


class Discriminator(nn.Module):
    def __init__(self, channels, width):
        super().__init__()
        self.layers = nn.ModuleList([convolution(channels, width, 4, 2, 1, bias=True)])
        self.layers.extend(convolution(width << i, 2 * width << i, 4, 2 if i < 2 else 1, 1) for i in range(3))
        self.last = convolution(8 * width, 1, 4, 1, 1, bias=True)

    def forward(self, x, verdict):
        x = F.leaky_relu(self.layers[0](x), 0.2)
        for layer in self.layers[1:]:
            x = F.leaky_relu(F.instance_norm(layer(x)), 0.2)
        return (self.last(x) - verdict).square().mean()


class CycleGan(nn.Module):
    def __init__(self, channels, side, width, _classes):
        super().__init__()
        self.generator_ab, self.generator_ba = (Generator(channels, side, width) for _ in range(2))
        self.discriminator_a, self.discriminator_b = (Discriminator(channels, width) for _ in range(2))

    def backward(self, a, b):
        fake_b, fake_a = self.generator_ab(a), self.generator_ba(b)
        losses = {
            "adversarial": self.discriminator_b(fake_b, 1) + self.discriminator_a(fake_a, 1),
            "cycle": F.l1_loss(self.generator_ba(fake_b), a) + F.l1_loss(self.generator_ab(fake_a), b),
            "identity": F.l1_loss(self.generator_ab(b), b) + F.l1_loss(self.generator_ba(a), a),
        }
        generators = [*self.generator_ab.parameters(), *self.generator_ba.parameters()]
        (losses["adversarial"] + 10 * losses["cycle"] + 5 * losses["identity"]).backward(inputs=generators)
        cases = [(self.discriminator_a, a, fake_a), (self.discriminator_b, b, fake_b)]
        losses["discriminators"] = sum(judge(real, 1) + judge(fake.detach(), 0) for judge, real, fake in cases) / 2
        losses["discriminators"].backward()
        return losses


NETWORKS = {"conv6": conv6, "vgg16": vgg16, "resnet18": ResNet18, "cyclegan": CycleGan}


def load_weights(model, tensors):
    unused = model.load_state_dict(tensors, strict=False)
    assert not unused.missing_keys
    assert all(name.startswith(("optimizer.", "history.")) for name in unused.unexpected_keys)


def as_floats(images):
    """From [image, height, width, channel] bytes."""
    planes = torch.from_numpy(np.array(images)).permute(0, 3, 1, 2)
    return planes.clone(memory_format=torch.contiguous_format) / 127.5 - 1


def batches(model, images, labels, size):
    """As --no-shuffle takes them. CycleGAN's domains are the classes 0 and 1."""
    sides = [images[labels == 0], images[labels == 1]] if isinstance(model, CycleGan) else [images, labels]
    for first in range(0, min(map(len, sides)) - size + 1, size):
        parts = [side[first : first + size] for side in sides]
        yield [as_floats(part) if part.ndim > 1 else torch.tensor(part).long() for part in parts]


def take_step(model, optimizer, batch):
    optimizer.zero_grad()
    if isinstance(model, CycleGan):
        losses = model.backward(*batch)
    else:
        losses = {"loss": F.cross_entropy(model(batch[0]), batch[1])}
        losses["loss"].backward()
    optimizer.step()
    return {name: loss.item() for name, loss in losses.items()}


def write_idx(path, array):
    data = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype("u1").tobytes()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)


def read_idx(path):
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return np.frombuffer(data, "u1", offset=4 + 4 * data[3]).reshape(struct.unpack_from(f">{data[3]}I", data, 4))
