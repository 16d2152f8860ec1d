"""Jobs that go wrong, checked for their status and their message."""

import pytest

pytest.register_assert_rewrite("tests.failures.cases")
