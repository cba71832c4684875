"""Decides whether the overlay runner can run a container task, and otherwise says why Docker has to."""

from gradeproof.formats.container.containers import opened
from gradeproof.formats.container.layout import Layout
from gradeproof.model.task import Environment
from gradeproof.sandbox.machine import COMMAND_SECONDS
from gradeproof.sandbox.overlay import namespace
from gradeproof.sandbox.overlay.namespace import OverlayError
from gradeproof.util.errors import HarnessError, MachineBusyError
from gradeproof.util.text import last_lines

ROOT = ("0", "root", "0:0", "root:root")
ONE_USER = "it has a user other than root, and for that you need `newuidmap` (the package uidmap) and /etc/subuid"


def overlay_lacks(task: Layout, environment: Environment) -> str | None:
    """Unpack and start the task's images. Return why the overlay runner cannot run them, or None if it can."""
    if environment.network:
        return "the overlay has no network, and --network was given"
    if problem := namespace.unavailable():
        return problem
    assert environment.image
    shared = [stage.verifier.user for stage in task.stages if not stage.separate]
    sites = [(task.site, environment.image, [*(stage.agent_user for stage in task.stages), *shared])]
    sites += [(s.separate, environment.verifier_images[s.case], [s.verifier.user]) for s in task.stages if s.separate]
    try:
        for site, image, users in sites:
            with opened(site, image, environment.model_copy(update={"sandbox": "bwrap"}), verifies=False) as container:
                container.upload()
                for user in dict.fromkeys(users):
                    if not namespace.has_users() and str(user or container.machine.config.get("User") or 0) not in ROOT:
                        raise OverlayError(ONE_USER)
                    if (done := container.run("true", COMMAND_SECONDS, user)).status != 0:
                        raise OverlayError(f"the overlay cannot run bash in its image: {last_lines(done.said, 1)}")
    except MachineBusyError:
        raise
    except HarnessError as error:
        return str(error)
    return None
