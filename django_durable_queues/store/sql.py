"""What statements are made of."""

import json
from typing import Any, NamedTuple

WORKFLOW = "durable_queues_workflowstatus"
QUEUE = "durable_queues_queue"
WORKER = "durable_queues_worker"
REQUEST = "durable_queues_request"
FAILURE = "durable_queues_failure"
TICKET = "durable_queues_ticket"
START = "durable_queues_start"
SCHEDULE = "durable_queues_schedule"
STEP = "durable_queues_step"
WAIT = "durable_queues_wait"
MESSAGE = "durable_queues_message"
EVENT = "durable_queues_event"
STREAM_ITEM = "durable_queues_streamitem"

ENDED = "('succeeded', 'failed', 'cancelled')"
UNSTARTED = "claim = 0 AND state IN ('enqueued', 'delayed')"

# Not now(), which stands still for as long as a caller's transaction is open.
NOW = "statement_timestamp()"
NEXT_POSITION = f"nextval((SELECT pg_get_serial_sequence('{WORKFLOW}', 'position')::regclass))"

BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"

Row = tuple[Any, ...]
to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=str).encode


class Statement(NamedTuple):
    sql: str
    params: dict[str, Any]


def any_of(parameter: str, type: str = "uuid") -> str:
    """SQL to compare with a JSON list. Its length is hidden, so one plan serves every call."""
    return f"ANY(ARRAY(SELECT json_array_elements_text(%({parameter})s)::{type}))"
