"""Real servers do their work while confined."""

import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.sandbox.systems import TOKEN, python, run, save_by_renaming, toolsift_on
from tests.support.harness import served, text_of, write_config
from tests.support.needs import GIT_SERVER, program

pytestmark = pytest.mark.timeout(400)

FILES = ["-y", "@modelcontextprotocol/server-filesystem@2026.8.31"]
SQLITE = ["--with", "mcp<2", "mcp-server-sqlite@2025.4.25"]


def test_the_git_sqlite_and_filesystem_servers(tmp_path):
    def call(name, **arguments):
        return text_of(gateway.call(name, arguments, token=TOKEN))

    def configure():
        teams = {"red": {"tokens": ["${RED}"], "servers": list(servers)}}
        return write_config(tmp_path, servers, teams=teams, env_file=".env")

    program("npx")
    repo = tmp_path / "repo"
    subprocess.run([program("git"), "init", "-q", repo], check=True)
    (tmp_path / ".env").write_text(f"RED={TOKEN}\nOTHER=dummy-of-blue")
    servers = {
        "files": {"command": "npx", "args": [*FILES, str(tmp_path)]},
        "git": {"command": "uvx", "args": GIT_SERVER},
        "db": {"command": "uvx", "args": [*SQLITE, "--db-path", "app.db"]},
    }
    doctor = subprocess.run([*toolsift_on("user"), "doctor", "-c", configure()], capture_output=True, text=True)
    assert doctor.returncode == 0 and "secrets are hidden" in doctor.stdout, doctor.stdout
    with served(configure(), command=toolsift_on("user")) as gateway:
        call("files_write_file", path=str(tmp_path / "note"), content="hello")
        call("files_move_file", source=str(tmp_path / "note"), destination=str(repo / "note"))
        assert call("files_read_text_file", path=str(repo / "note")) == "hello"
        save_by_renaming(tmp_path / ".env", f"RED={TOKEN}\nOTHER=dummy-of-green")
        assert call("files_read_text_file", path=str(tmp_path / ".env")) == ""
        assert "note" in call("git_status", repo_path=str(repo))
        call("db_create_table", query="CREATE TABLE events (id)")
        call("db_write_query", query="INSERT INTO events VALUES (42)")

    # What has been downloaded also runs without a network.
    servers["git"]["sandbox"] = servers["files"]["sandbox"] = {"write": ["repo"], "network": False}
    with served(configure(), command=toolsift_on("user")) as gateway:
        call("files_write_file", path=str(repo / "second"), content="hello")
        assert "EROFS" in call("files_write_file", path=str(tmp_path / "third"), content="hello")
        call("git_add", repo_path=str(repo), files=["second"])
        call("git_commit", repo_path=str(repo), message="Keep notes")
    assert "Keep notes" in subprocess.run(["git", "log"], cwd=repo, capture_output=True, text=True).stdout
    with closing(sqlite3.connect(tmp_path / "app.db")) as database:
        assert database.execute("SELECT * FROM events").fetchall() == [(42,)]


def test_playwright_starts_chromium_with_its_own_sandbox(tmp_path):
    code = f"""
import site; site.main()
from playwright.sync_api import sync_playwright
with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path={program("chromium")!r}, chromium_sandbox=True).new_page()
    page.set_content('<title>drawn</title>')
    title = page.title()
title
"""
    config = write_config(tmp_path, {"py": python()}, teams={"red": {"tokens": [TOKEN], "servers": ["py"]}})
    with served(config, command=toolsift_on("user")) as gateway:
        assert run(gateway, code) == "drawn"
