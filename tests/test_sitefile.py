"""The site file, and its place under the environment."""

import os
import re
import sys

import pytest

from pyshmem import config
from pyshmem.errors import ConfigError


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The site file of an installation in a temporary prefix, in an empty environment."""
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    (tmp_path / "etc").mkdir()
    return tmp_path / "etc" / "pyshmem.toml"


@pytest.mark.parametrize(
    "text",
    [
        '[parameters]\nSHMEM_SYMMETRIC_SIZE = "2G"\nSHMEM_DEBUG = true',
        "[parameters]\nshmem_symmetric_size = 2147483648\nshmem-debug = 1",
        '\ufeff# ours\r\n\r\n[ Parameters ]\r\n\tShmem_Symmetric_Size=" 2 GB "\r\nshmem_debug="On"',
    ],
)
def test_every_way_to_write_the_file_gives_the_same(text, site):
    site.write_bytes(text.encode())
    settings = config.read()
    assert (settings[config.SYMMETRIC_SIZE], settings[config.DEBUG]) == (2**31, True)
    assert settings.origin(config.DEBUG) == str(site)


def test_the_environment_wins_unless_it_is_blank(site):
    site.write_text("[parameters]\nSHMEM_DEBUG = true\nSHMEM_INFO = true")
    os.environ.update(SHMEM_DEBUG="no", SHMEM_INFO=" ")
    settings = config.read()
    assert (settings[config.DEBUG], settings.origin(config.DEBUG)) == (False, "environment")
    assert settings[config.INFO] is True


def test_a_named_file_replaces_the_usual_one_and_has_to_exist(site, tmp_path):
    site.write_text("[parameters]\nSHMEM_DEBUG = true")
    os.environ["PYSHMEM_CONFIG"] = str(tmp_path / "mine.toml")
    with pytest.raises(ConfigError, match=r"cannot read the site file .*mine\.toml"):
        config.read()
    (tmp_path / "mine.toml").write_text('[environment]\nUCX_TLS = ["self", "sm"]')
    assert config.read()[config.DEBUG] is False
    assert config.site_file().environment == {"UCX_TLS": "self,sm"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[parameters]\nshmem_symetric_size = 1", "did you mean SHMEM_SYMMETRIC_SIZE?"),
        ("[parameters]\nUCX_TLS = 'sm'", "other variables go under [environment]"),
        ("[parameters]\nSHMEM_SYMMETRIC_SIZE = 2G", "text goes in quotes"),
        ("[parameters]\nSHMEM_DEBUG =\xa01\n", r"'SHMEM_DEBUG =\xa01'"),
        ("[parameters]\nSHMEM_SYMMETRIC_SIZE = 'big'", "expected a size"),
        ("[parameters]\nSHMEM_DEBUG = 1\nshmem_debug = 0", "SHMEM_DEBUG is set twice"),
        ("[parameters]\nSHMEM_DEBUG.on = 1", "takes text, a number"),
        ("[paramters]\nSHMEM_DEBUG = 1", "did you mean parameters?"),
        ("SHMEM_DEBUG = 1", "has to come after a line [parameters]"),
        ("[environment]\nSHMEM_DEBUG = 1", "belongs under [parameters]"),
        ("[environment]\n'A B' = 1", "is not a name for an environment variable"),
    ],
)
def test_a_mistake_is_refused_with_the_file_and_the_cause(text, message, site):
    site.write_text(text)
    with pytest.raises(ConfigError, match=re.escape(message)) as caught:
        config.read()
    assert str(site) in str(caught.value)
