"""The other process, and the records to and from it."""

import contextlib
import fcntl
import json
import os
import subprocess
import threading

VERSION = 1
_PIPE_BYTES = 2**20  # Linux's usual limit. A 640x480 colour image then goes in one write.


class Stream:
    def __init__(self, command):
        # ROS's packages are for another Python, and would hide panoloc's own.
        hidden = ("PYTHONPATH", "PYTHONHOME")
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={name: value for name, value in os.environ.items() if name not in hidden},
            start_new_session=True,  # Ctrl-C reaches only us, and we stop the wheels first.
        )
        self._writing = threading.Lock()
        with contextlib.suppress(AttributeError, OSError):
            fcntl.fcntl(self._process.stdin, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def send(self, record, data=b""):
        """If the process has gone, `records` ends, so that needn't be noticed here."""
        line = json.dumps({**record, "bytes": len(data)}).encode() + b"\n"
        with self._writing, contextlib.suppress(OSError, ValueError):
            self._process.stdin.write(line)
            self._process.stdin.write(data)
            self._process.stdin.flush()

    def records(self):
        """Each record with its bytes, until the process ends."""
        for line in self._process.stdout:
            if not line.endswith(b"\n"):
                return
            record = json.loads(line)
            data = self._process.stdout.read(record.get("bytes", 0))
            if len(data) < record.get("bytes", 0):
                return
            yield record, data

    def end(self):
        """Ask it to end, and give its exit status. It first saves a pass that is being taught."""
        self._process.terminate()
        return self._process.wait()
