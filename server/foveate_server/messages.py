"""Between protobuf messages and the runtime's types."""

from itertools import chain
from typing import Any

from google.protobuf.message import Message

from foveate_proto.v1 import inference_pb2 as pb
from foveate_runtime import Classification, FinishReason, Translation
from foveate_runtime.classification import HeatMap
from foveate_runtime.classifier import Content
from foveate_runtime.loading import AnyModel
from foveate_runtime.manifest import ClassificationSpec, GenerationSpec, TranslationSpec

FINISH_REASONS = {
    FinishReason.END: pb.FINISH_REASON_END,
    FinishReason.LENGTH: pb.FINISH_REASON_LENGTH,
    FinishReason.REPETITION: pb.FINISH_REASON_REPETITION,
}


def given(options: Message) -> dict[str, Any]:
    """Fields that the client left unset keep the runtime's defaults."""
    return {field.name: value for field, value in options.ListFields()}


def translation_message(translation: Translation) -> pb.Translation:
    return pb.Translation(
        text=translation.text,
        finish_reason=FINISH_REASONS[translation.finish_reason],
        score=translation.score,
        alternatives=[
            pb.Alternative(
                text=a.text, finish_reason=FINISH_REASONS[a.finish_reason], score=a.score
            )
            for a in translation.alternatives
        ],
        alignment=[pb.Link(**link._asdict()) for link in translation.alignment],
        incomplete=[pb.Link(**link._asdict()) for link in translation.incomplete],
        sentences=translation.sentences,
        source_tokens=translation.source_tokens,
        target_tokens=translation.target_tokens,
        queue_seconds=translation.queue_seconds,
        first_token_seconds=translation.first_token_seconds,
        total_seconds=translation.total_seconds,
    )


def read_inputs(request: pb.ClassifyRequest) -> list[Content]:
    return [each.image if each.HasField("image") else each.text for each in request.inputs]


def classification_message(result: Classification) -> pb.Classification:
    return pb.Classification(
        predictions=[pb.Prediction(**vars(each)) for each in result.predictions],
        windows=result.windows,
        tokens=result.tokens,
        spans=[pb.Span(**vars(each)) for each in result.spans],
        heat_map=_heat_map_message(result.heat_map) if result.heat_map else None,
        queue_seconds=result.queue_seconds,
        total_seconds=result.total_seconds,
    )


def _heat_map_message(heat_map: HeatMap) -> pb.HeatMap:
    return pb.HeatMap(
        weights=chain.from_iterable(heat_map.weights),
        columns=len(heat_map.weights[0]),
        box=pb.Box(**heat_map.box._asdict()),
        overlay=heat_map.overlay,
    )


def model_message(name: str, version: str, model: AnyModel) -> pb.Model:
    message = pb.Model(
        name=name,
        version=version,
        origin=model.bundle.manifest.origin,
        device=model.device,
        precision=model.precision,
    )
    match model.spec:
        case TranslationSpec(text=text, decoder=decoder):
            message.translation.source_language = text.source_language
            message.translation.target_language = text.target_language
            message.translation.max_source_tokens = decoder.max_source_tokens
            message.translation.max_target_tokens = decoder.max_target_tokens
        case ClassificationSpec() as spec:
            message.classification.input = spec.input.kind
            message.classification.labels.extend(spec.labels)
            message.classification.multi_label = spec.multi_label
        case GenerationSpec() as spec:
            message.generation.image_size = spec.image_size
            message.generation.latent_size = spec.latent_size
            message.generation.labels.extend(spec.labels)
    return message
