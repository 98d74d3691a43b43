"""The command `remove`."""

from gateway.cli.options import ConfigFile, DryRun, ServerKey
from gateway.cli.output import echo


def remove(key: ServerKey, config: ConfigFile = None, dry_run: DryRun = False) -> None:
    """Remove a server from the config, and from every team."""
    from gateway.config import load_config
    from gateway.hosts.add.change import env_file_of, removing, teams_with, unused_variables
    from gateway.hosts.add.preview import preview

    loaded = load_config(config, without_secrets=True)
    change = removing(loaded, key)
    if dry_run:
        echo(preview(change, loaded.redactor))
        return
    change.save()
    echo(f"Removed {key} from {loaded.path}", "green")
    if teams := teams_with(loaded, key):
        echo(f"Teams that had it: {', '.join(teams)}")
    if unused := unused_variables(change):
        echo(f"No longer used, but still in {env_file_of(loaded)}: {', '.join(unused)}", "yellow")
