"""Between protobuf messages and the runtime's types."""

from foveate_proto.v1 import inference_pb2 as pb
from foveate_runtime import FinishReason, TranslateOptions, Translation, Translator

FINISH_REASONS = {
    FinishReason.END: pb.FINISH_REASON_END,
    FinishReason.LENGTH: pb.FINISH_REASON_LENGTH,
}


def read_options(message: pb.TranslateOptions) -> TranslateOptions:
    """Fields that the client left unset keep the runtime's defaults."""
    return TranslateOptions(**{field.name: value for field, value in message.ListFields()})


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
        source_tokens=translation.source_tokens,
        target_tokens=translation.target_tokens,
        queue_seconds=translation.queue_seconds,
        first_token_seconds=translation.first_token_seconds,
        total_seconds=translation.total_seconds,
    )


def model_message(name: str, model: Translator) -> pb.Model:
    return pb.Model(
        name=name,
        origin=model.bundle.manifest.origin,
        device=model.device,
        precision=model.precision,
        translation=pb.TranslationTask(
            source_language=model.spec.text.source_language,
            target_language=model.spec.text.target_language,
            max_source_tokens=model.spec.decoder.max_source_tokens,
            max_target_tokens=model.spec.decoder.max_target_tokens,
        ),
    )
