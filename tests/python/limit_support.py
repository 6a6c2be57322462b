"""Runs the command under the system's limits on memory and processor time."""

import resource

from cli_support import assert_refused

MIB = 2**20
# Either is many times what the command needs, and a small part of what the files ask for.
ADDRESS_SPACE_BYTES = 768 * MIB
PROCESSOR_SECONDS = 20
# No recursion that is as deep as a graph is long would fit.
STACK_BYTES = 256 * 1024


def confine():
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE_BYTES, ADDRESS_SPACE_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (PROCESSOR_SECONDS, PROCESSOR_SECONDS))
    resource.setrlimit(resource.RLIMIT_STACK, (STACK_BYTES, STACK_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def call_confined(space, *arguments, **options):
    return space.call(*arguments, preexec_fn=confine, **options)


def refuses_confined(space, arguments, *phrases):
    assert_refused(call_confined(space, *arguments, check=False), *phrases)
