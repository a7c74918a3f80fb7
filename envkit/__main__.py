import atexit
import gc
import sys

from envkit.system.memory import use_one_heap
from envkit.system.own_python import ignore_pythonpath


def main() -> None:
    try:
        ignore_pythonpath()
        if sys.argv[1:2] == ["run"]:
            from envkit.quick_run import run_if_plain

            run_if_plain(sys.argv[2:])
        # The imports make many objects and no garbage, and would set off dozens of collections.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)  # Or Python would search them all once more as it ends.
        use_one_heap()
        from envkit import cli

        cli.main()
    except KeyboardInterrupt:  # While the imports run, nothing else is there to catch it.
        print("error: interrupted", file=sys.stderr)
        sys.exit(130)
    except Exception as error:  # Under a low limit, even an import can fail.
        from envkit.system.ulimits import blamed_on_a_limit

        if not (blamed := blamed_on_a_limit(error)):
            raise
        print(f"error: {blamed}", file=sys.stderr)
        sys.exit(blamed.exit_code)


if __name__ == "__main__":
    main()
