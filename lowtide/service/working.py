"""The Kafka worker, set up as the settings say."""

import atexit
import gc
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from lowtide.feeds.feeding import new_intake
from lowtide.service.parts import Part, start_afresh
from lowtide.settings import Settings
from stream.kafka.consuming import Consumer
from stream.kafka.options import KafkaOptions
from stream.kafka.topic import Topic
from stream.kafka.worker import Worker

_EXIT_SECONDS = 5


def serve(settings: Settings, options: KafkaOptions, part: Part) -> None:
    """Be a worker until told to stop."""
    intake = new_intake(settings, part.database, part.patience, lambda: part.beat("pipeline"))

    def beat(activity: str) -> None:
        part.beat(activity)
        part.detail |= intake.describe()

    with Topic(options) as topic:
        part.patience(topic.ensure)
        consumer = Consumer(intake, topic, settings.batch_size)
        consumer.note_expired()
        part.rest("pipeline")  # the first load may have to download the encoder
        intake.pipeline()  # before it joins the group, so that no partition waits for the model
        gc.freeze()  # Faust collects garbage over and over while it rebalances
        atexit.register(gc.unfreeze)
        trouble = Worker(
            options,
            consumer,
            folder=settings.folder("faust"),
            stall_seconds=settings.stall_seconds,
            stop=part.stop,
            beat=beat,
        ).run()
    if trouble:
        part.mourn(part.name, os.getpid())
        start_afresh(trouble)


@contextmanager
def sure_to_exit() -> Iterator[None]:
    """End the process soon after the block: while the broker is away, Faust's thread never ends."""
    status = 1
    try:
        yield
        status = 0
    except SystemExit as asked:
        status = int(bool(asked.code))
        raise
    finally:
        timer = threading.Timer(_EXIT_SECONDS, os._exit, [status])
        timer.daemon = True
        timer.start()
