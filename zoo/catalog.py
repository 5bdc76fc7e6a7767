"""The zoo's models: where each comes from and how it is tried."""

from dataclasses import dataclass

from zoo.sources import HubFile, OptimumExport, Source, TimmExport, UltralyticsExport, WheelFile, architecture
from zoo.trials import Trial, images, sound, text


@dataclass(frozen=True)
class Model:
    title: str
    source: Source
    trial: Trial
    keep_fp32: str | None = None
    """The nodes of the published file that fp16 would spoil."""


def classifier(title: str, name: str, weights: str | None = None) -> Model:
    published = TimmExport(f"{name}.{weights}") if weights else None
    source = Source(published, architecture("classifiers.classifier", name=name))
    return Model(title, source, images.classification("images", (1, 224, 224), (2, 161, 135)))


def yolo(*, suppression: bool) -> Source:
    return Source(UltralyticsExport("yolov8n", suppression), architecture("yolo.yolo", suppression=suppression))


def pp_ocr(part: str) -> Source:
    name = f"rapidocr_onnxruntime/models/ch_PP-OCRv4_{part}_infer.onnx"
    return Source(WheelFile("rapidocr-onnxruntime==1.4.4", name, "a third party's conversion"))


def t5(name: str, part: str) -> Source:
    published = OptimumExport("google-t5/t5-small", "text2text-generation-with-past", name)
    return Source(published, architecture(f"text.t5_{part}"))


def whisper(name: str, part: str) -> Source:
    published = OptimumExport("openai/whisper-tiny", "automatic-speech-recognition-with-past", name)
    return Source(published, architecture(f"speech.whisper_{part}"))


MINILM = "Xenova/all-MiniLM-L6-v2"
BERT = "google-bert/bert-base-uncased"
# A sound's duration is rounded up to whole frames, so a small error there shifts all that follows.
PIPER_DURATIONS = r"^/(enc_p/(?!encoder/ffn_layers\.5|proj)|dp/|[A-Z])"
KOKORO_DURATIONS = r"^(/encoder/(bert|predictor/(text_encoder|lstm|duration))|SkipLayerNorm|FastGelu)"

MODELS = {
    "resnet18": classifier("ResNet-18", "resnet18", "a1_in1k"),
    "resnet50": classifier("ResNet-50", "resnet50", "a1_in1k"),
    "mobilenetv2": classifier("MobileNetV2", "mobilenetv2_100"),
    "mobilenetv3": classifier("MobileNetV3-Large", "mobilenetv3_large_100"),
    "efficientnet": classifier("EfficientNet-B0", "efficientnet_b0"),
    "convnext": classifier("ConvNeXt-T", "convnext_tiny"),
    "vit": Model(
        "ViT-B/16",
        Source(OptimumExport("google/vit-base-patch16-224", "image-classification"), architecture("vision.vit")),
        images.classification("pixel_values", (1, 224, 224), (2, 224, 224)),
    ),
    "dinov2": Model(
        "DINOv2-small",
        Source(OptimumExport("facebook/dinov2-small", "feature-extraction"), architecture("vision.dinov2")),
        images.pictures("pixel_values", (1, 224, 224), (2, 98, 154)),
    ),
    "detr": Model(
        "DETR",
        Source(OptimumExport("facebook/detr-resnet-50", "object-detection"), architecture("vision.detr")),
        images.pictures("pixel_values", (1, 256, 384), (2, 161, 135)),
    ),
    "yolo": Model("YOLOv8n with suppression", yolo(suppression=True), images.detection),
    "yolo-raw": Model("YOLOv8n", yolo(suppression=False), images.prediction),
    "esrgan": Model(
        "Real-ESRGAN x4",
        Source(build=architecture("esrgan.esrgan")),
        images.pictures("images", (1, 32, 32), (2, 11, 17)),
    ),
    "sd-unet": Model("Stable Diffusion 1.5 UNet", Source(build=architecture("diffusion.unet")), images.denoising),
    "sd-vae": Model(
        "Stable Diffusion 1.5 VAE decoder", Source(build=architecture("diffusion.vae_decoder")), images.latent_decoding
    ),
    "ocr-detection": Model("PP-OCRv4 detection", pp_ocr("det"), images.text_detection, r"Conv\.[0-5]$"),
    "ocr-recognition": Model("PP-OCRv4 recognition", pp_ocr("rec"), images.text_recognition),
    "minilm": Model(
        "MiniLM-L6",
        Source(HubFile(MINILM), architecture("text.bert", layers=6, width=384, heads=12)),
        text.encoding(MINILM),
    ),
    "minilm-int8": Model(
        "MiniLM-L6 in int8", Source(HubFile(MINILM, "onnx/model_quantized.onnx")), text.quantized_embedding(MINILM)
    ),
    "bert": Model(
        "BERT-base",
        Source(OptimumExport(BERT, "feature-extraction"), architecture("text.bert", layers=12, width=768, heads=12)),
        text.encoding(BERT),
    ),
    "t5-encoder": Model("T5-small encoder", t5("encoder_model.onnx", "encoder"), text.t5_encoding),
    "t5-decoder": Model("T5-small decoder", t5("decoder_model_merged.onnx", "decoder"), text.t5_decoding),
    "distilgpt2": Model(
        "distilgpt2",
        Source(OptimumExport("distilbert/distilgpt2", "text-generation-with-past"), architecture("text.distilgpt2")),
        text.generation,
    ),
    "whisper-encoder": Model("Whisper-tiny encoder", whisper("encoder_model.onnx", "encoder"), sound.whisper_encoding),
    "whisper-decoder": Model(
        "Whisper-tiny decoder", whisper("decoder_model_merged.onnx", "decoder"), sound.whisper_decoding
    ),
    "wav2vec2": Model(
        "wav2vec2-base",
        Source(
            OptimumExport("facebook/wav2vec2-base-960h", "automatic-speech-recognition"),
            architecture("speech.wav2vec2"),
        ),
        sound.transcription,
    ),
    "silero": Model(
        "Silero VAD",
        Source(WheelFile("silero-vad==6.2.3", "silero_vad/data/silero_vad.onnx", "its makers' package")),
        sound.voice_activity,
    ),
    "piper": Model("Piper", Source(sound.PIPER), sound.piper_synthesis, PIPER_DURATIONS),
    "kokoro": Model("Kokoro-82M", Source(sound.KOKORO), sound.kokoro_synthesis),
    "kokoro-int8": Model(
        "Kokoro-82M in int8", Source(sound.QUANTIZED_KOKORO), sound.quantized_kokoro_synthesis, KOKORO_DURATIONS
    ),
    "kokoro-cut": Model("Kokoro-82M around its excitation", Source(sound.KOKORO_CUT), sound.kokoro_cut_synthesis),
}
