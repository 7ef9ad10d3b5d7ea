"""Makes the real failing models that the benchmarks run on.

usage: python benchmarks/real_models.py FOLDER [NAME ...]

Needs `pip install ".[benchmarks]"`. Pretrained weights come from huggingface.co; Swin2SR and ESRGAN
have random ones. Writes NAME.onnx for each model, and cases.json with their build flags.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

PIPER = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")


def shapes(smallest, usual, largest):
    return [f"--minShapes={smallest}", f"--optShapes={usual}", f"--maxShapes={largest}"]


def download(repository, name, path):
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(repository, name), path)


def export(module, size, path, dynamic=False):
    import torch

    class FirstOutput(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = module

        def forward(self, x):
            result = self.model(x)
            return result if isinstance(result, torch.Tensor) else result[0]

    torch.onnx.export(
        FirstOutput().eval(),
        (torch.rand(1, 3, size, size),),
        str(path),
        input_names=["x"],
        output_names=["y"],
        dynamic_axes={"x": {2: "h", 3: "w"}} if dynamic else None,
        opset_version=17,
        dynamo=False,
    )


def splice_after(model, index, make_nodes):
    """Routes the first output of node `index` through new nodes."""
    node = model.graph.node[index]
    target, source = node.output[0], node.output[0] + "_before"
    node.output[0] = source
    for offset, new in enumerate(make_nodes(source, target), 1):
        model.graph.node.insert(index + offset, new)


def plant_deconvolution(path, share):
    """Adds a strided and dilated ConvTranspose, and a pooling that restores the size, after a Conv."""
    model = onnx.load(path)
    convs = [i for i, node in enumerate(model.graph.node) if node.op_type == "Conv"]
    index = convs[int(share * len(convs))]
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    channels = weights[model.graph.node[index].input[1]].dims[0]
    kernel = np.random.default_rng(0).normal(0, 0.05, (channels, channels, 3, 3)).astype("float32")
    model.graph.initializer.append(numpy_helper.from_array(kernel, "up.weight"))
    window = {"strides": [2, 2], "dilations": [2, 2], "pads": [2] * 4, "output_padding": [1, 1]}
    splice_after(
        model,
        index,
        lambda source, target: [
            helper.make_node("ConvTranspose", [source, "up.weight"], ["up"], "/up/ConvTranspose", **window),
            helper.make_node("MaxPool", ["up"], [target], "/up/MaxPool", kernel_shape=[2, 2], strides=[2, 2]),
        ],
    )
    onnx.save(model, path)


def esrgan(path):
    import torch
    from torch import nn
    from torch.nn.functional import interpolate, leaky_relu

    class Dense(nn.Module):
        def __init__(self):
            super().__init__()
            self.convs = nn.ModuleList(nn.Conv2d(64 + 32 * i, 64 if i == 4 else 32, 3, padding=1) for i in range(5))

        def forward(self, x):
            seen = [x]
            for conv in self.convs[:-1]:
                seen.append(leaky_relu(conv(torch.cat(seen, 1) if len(seen) > 1 else x), 0.2))
            return self.convs[-1](torch.cat(seen, 1)) * 0.2 + x

    class Residual(nn.Sequential):
        def forward(self, x):
            return super().forward(x) * 0.2 + x

    class Upscaler(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.last = nn.Conv2d(3, 64, 3, padding=1), nn.Conv2d(64, 3, 3, padding=1)
            self.body = nn.Sequential(*(Residual(Dense(), Dense(), Dense()) for _ in range(6)))
            self.ups = nn.ModuleList(nn.Conv2d(64, 64, 3, padding=1) for _ in range(2))

        def forward(self, x):
            x = self.first(x)
            x = x + self.body(x)
            for up in self.ups:
                x = leaky_relu(up(interpolate(x, scale_factor=2.0)), 0.2)
            return self.last(x)

    torch.manual_seed(0)
    export(Upscaler(), 32, path, dynamic=True)
    plant_deconvolution(path, 0.6)
    return shapes("x:1x3x64x64", "x:1x3x512x512", "x:1x3x1080x1920")


def vit(path):
    from transformers import ViTForImageClassification

    export(ViTForImageClassification.from_pretrained("google/vit-base-patch16-224"), 224, path)
    plant_deconvolution(path, 0)
    return []


def plain_resnet(path):
    from transformers import ResNetForImageClassification

    export(ResNetForImageClassification.from_pretrained("microsoft/resnet-50"), 224, path)


def resnet_two_faults(path):
    plain_resnet(path)
    plant_deconvolution(path, 0.1)
    model = onnx.load(path)
    pool = next(node for node in model.graph.node if node.op_type == "GlobalAveragePool")
    model.graph.initializer.append(numpy_helper.from_array(np.array([5000]), "k"))
    model.graph.node.extend(
        [
            helper.make_node("Flatten", [pool.input[0]], ["flat"], "/top/Flatten"),
            helper.make_node("TopK", ["flat", "k"], ["top", "top_index"], "/top/TopK"),
        ]
    )
    model.graph.output.append(helper.make_tensor_value_info("top", onnx.TensorProto.FLOAT, [1, 5000]))
    onnx.save(model, path)
    return []


def resnet_qdq(path):
    from onnxruntime.quantization import CalibrationDataReader, quantize_static

    class Noise(CalibrationDataReader):
        batches = iter({"x": image} for image in np.random.default_rng(0).random((4, 1, 3, 224, 224), "float32"))

        def get_next(self):
            return next(self.batches, None)

    plain_resnet(path)
    quantize_static(path, path, Noise())
    return []


def swin(path):
    import torch
    from transformers import Swin2SRConfig, Swin2SRForImageSuperResolution

    torch.manual_seed(0)
    config = Swin2SRConfig(depths=[2, 2], num_heads=[6, 6], embed_dim=60)
    export(Swin2SRForImageSuperResolution(config), 64, path, dynamic=True)
    return [*shapes("x:1x3x64x64", "x:1x3x256x256", "x:1x3x512x512"), "--memPoolSize=workspace:1024"]


def minilm_quantized(path):
    download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx", path)
    names = ["input_ids", "attention_mask", "token_type_ids"]
    return shapes(*(",".join(f"{name}:{size}" for name in names) for size in ["1x8", "1x128", "4x256"]))


def piper(path):
    download(*PIPER, path)
    return shapes(*(f"input:1x{length},input_lengths:1" for length in [8, 100, 300]))


def piper_flow(path):
    """Piper's normalizing flow alone: the part whose Myelin failure names no node."""
    import onnx_graphsurgeon as gs

    download(*PIPER, path)
    graph = gs.import_onnx(onnx.load(path))
    tensors = graph.tensors()
    latent, mask, result = (tensors[f"/{name}_output_0"] for name in ["Add", "Cast_2", "flow/flows.0/Concat"])
    for tensor, name, channels in [(latent, "z", 192), (mask, "mask", 1), (result, "y", 192)]:
        tensor.name, tensor.dtype, tensor.shape = name, np.float32, [1, channels, "n"]
    latent.inputs.clear()
    mask.inputs.clear()
    graph.inputs, graph.outputs = [latent, mask], [result]
    onnx.save(gs.export_onnx(graph.cleanup()), path)
    return shapes(*(f"z:1x192x{length},mask:1x1x{length}" for length in [8, 300, 1500]))


MAKERS = [esrgan, vit, resnet_two_faults, minilm_quantized, resnet_qdq, swin, piper, piper_flow]


def make(folder, names=()):
    """Makes the models that are not in `folder` yet, and returns each one's build flags by name."""
    folder.mkdir(parents=True, exist_ok=True)
    index = folder / "cases.json"
    cases = json.loads(index.read_text()) if index.exists() else {}
    for maker in MAKERS:
        if maker.__name__ not in cases and (not names or maker.__name__ in names):
            cases[maker.__name__] = maker(folder / f"{maker.__name__}.onnx")
            index.write_text(json.dumps(cases, indent=1))
    return {name: flags for name, flags in cases.items() if not names or name in names}


if __name__ == "__main__":
    print(*make(Path(sys.argv[1]), sys.argv[2:]), sep="\n")
