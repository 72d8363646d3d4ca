import pytest

from stream.kafka.topic import Topic
from tests.support import kafka


@pytest.fixture
def own_broker(broker):
    if not isinstance(broker, kafka.OwnBroker):
        pytest.skip("needs the tests' own broker: unset LOWTIDE_TEST_KAFKA")
    return broker


@pytest.fixture
def topic(broker):
    with Topic(broker.options()) as topic:
        topic.ensure()
        yield topic
