"""Run one batch of a smoke script's workload, which raises if the answer is wrong.

python benchmarks/first_inference.py SCRIPT
"""

import os
import runpy
import sys

if __name__ == "__main__":
    sys.path[0] = os.path.dirname(sys.argv[1])
    run, frames = runpy.run_path(sys.argv[1])["workload"]()
    run()
    print(f"inferred {frames} frames", flush=True)
    os._exit(0)  # The answer is there, so the time of shutting down is not waited for.
