import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command


class Queues:
    """`manage.py queues` in this process."""

    def __call__(self, *words):
        self.out, self.err = StringIO(), StringIO()
        call_command("queues", *map(str, words), stdout=self.out, stderr=self.err)
        return self.out.getvalue()

    def json(self, *words):
        return json.loads(self(*words, "--json"), parse_constant=pytest.fail)

    def ids(self, *filters):
        return [row["id"] for row in self.json("list", *filters)]

    def refused(self, *words):
        with pytest.raises(CommandError) as caught:
            self(*words)
        return caught.value.returncode, str(caught.value)


@pytest.fixture
def queues(transactional_db):
    return Queues()
