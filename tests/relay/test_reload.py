from concurrent.futures import ThreadPoolExecutor

from tests.support.harness import eventually, fake, is_alive, json_of, served, text_of, write_config


def whoami(gateway, server):
    return json_of(gateway.call(f"{server}_whoami"))


def test_only_what_changed_restarts_and_calls_in_flight_finish(tmp_path):
    servers = {"changes": fake(env={"MODE": "old"}), "stays": fake()}
    with served(write_config(tmp_path, servers)) as gateway, ThreadPoolExecutor() as threads:
        old, staying = whoami(gateway, "changes")["pid"], whoami(gateway, "stays")["pid"]
        slow = threads.submit(gateway.call, "changes_wait_for", {"file": "go", "mark": "begun"})
        eventually((tmp_path / "begun").exists)

        policy = {"configs": {"note": {"enabled": False}}, "description": "New words"}
        write_config(tmp_path, {"changes": fake(env={"MODE": "new"}), "stays": fake(**policy), "added": fake()})
        eventually(lambda: whoami(gateway, "changes")["env"]["MODE"] == "new")
        assert whoami(gateway, "stays")["pid"] == staying
        assert gateway.call("call_tool", {"name": "stays_note"})["isError"]
        assert json_of(gateway.call("added_echo")) == {}

        (tmp_path / "go").touch()
        assert text_of(slow.result()) == "released"
        eventually(lambda: not is_alive(old))


def test_a_broken_edit_leaves_the_old_config_running(tmp_path):
    config = write_config(tmp_path, {"a": fake()})
    with served(config) as gateway:
        pid = whoami(gateway, "a")["pid"]
        for text, error in [("servers:\n  a:\n    comand: x\n", "toolsift.yaml:3"), ("", "the file is empty")]:
            config.write_text(text)
            eventually(lambda error=error: error in gateway.log)
            assert whoami(gateway, "a")["pid"] == pid
        write_config(tmp_path, {"a": fake(), "b": fake()})
        eventually(lambda: not gateway.call("call_tool", {"name": "b_echo"}).get("isError"))


def test_team_files_come_change_and_go(tmp_path):
    def status(token):
        return gateway.post("tools/list", token=token).status_code

    (teams := tmp_path / "teams").mkdir()
    (teams / "one.yaml").write_text("tokens: [first-token]\nservers: [a]\n")
    with served(write_config(tmp_path, {"a": fake()}, teams="teams")) as gateway:
        pid = json_of(gateway.call("a_whoami", token="first-token"))["pid"]
        (teams / "two.yaml").write_text("tokens: [second-token]\nservers: [a]\n")
        eventually(lambda: status("second-token") == 200)
        (teams / "two.yaml").write_text("tokens: [rotated-token]\nservers: [a]\n")
        eventually(lambda: (status("second-token"), status("rotated-token")) == (401, 200))
        (teams / "one.yaml").unlink()
        eventually(lambda: status("first-token") == 401 and not is_alive(pid))
