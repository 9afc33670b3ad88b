"""Writes models/tests/goldens/timm_resnet{18,34,50}.safetensors: feature maps of timm's pretrained ResNets.

The input is `signal("image", (2, 3, 64, 96))`, fed without normalisation to the model in eval mode. `tap8`, `tap16`
and `tap32` hold channels 0, 16, 32, ... of the outputs of layer2, layer3 and layer4, as NCHW f32.
"""

from pathlib import Path

import timm
import torch
from safetensors.torch import save_file

from fill import signal

GOLDENS = Path(__file__).resolve().parents[2] / "models/tests/goldens"
MODELS = {"resnet18": "tv_in1k", "resnet34": "a1_in1k", "resnet50": "tv_in1k"}
CHANNEL_STEP = 16


def taps(model: torch.nn.Module, image: torch.Tensor) -> dict[str, torch.Tensor]:
    x = model.layer1(model.maxpool(model.act1(model.bn1(model.conv1(image)))))
    outputs = {}
    for stride, layer in ((8, model.layer2), (16, model.layer3), (32, model.layer4)):
        x = layer(x)
        outputs[f"tap{stride}"] = x[:, ::CHANNEL_STEP].contiguous()
    return outputs


def main() -> None:
    torch.set_num_threads(1)
    image = torch.from_numpy(signal("image", (2, 3, 64, 96)))
    for architecture, tag in MODELS.items():
        repository = f"timm/{architecture}.{tag}"
        model = timm.create_model(f"hf-hub:{repository}", pretrained=True).eval()
        with torch.no_grad():
            save_file(taps(model, image), GOLDENS / f"timm_{architecture}.safetensors", {"weights": repository})


if __name__ == "__main__":
    main()
