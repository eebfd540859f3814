"""A tiny UCI engine. It does as `fake.json` in its folder says, and logs what it hears.

It plays the king's knight, which the tests' games leave at home. Its score is the ply.
"""

import json
import os
import sys
import time

OPTIONS = """option name Threads type spin default 4 min 1 max 8
option name Hash type spin default 1 min 1 max 64
option name OwnBook type check default true
option name Clear Hash type button"""


def log(text):
    with open("fake.log", "a") as file:
        file.write(f"{os.getpid()} {text}\n")


def misbehave(fault):
    log(f"fault {fault!r}")
    if fault == "exit":
        print("no network file", file=sys.stderr, flush=True)
        os._exit(3)
    if fault == "signal":
        os.kill(os.getpid(), 9)
    while fault in ("silence", "chatter", "endless line"):
        if fault == "silence":
            time.sleep(1)
        else:
            print("info depth 1 score cp 1", end="\n" * (fault == "chatter"), flush=True)
    print(fault, flush=True)


def main():
    with open("fake.json") as file:
        told = json.load(file)
    searches = ply = 0
    for line in map(str.strip, sys.stdin):
        log(line)
        if line == "quit" and not told.get("stays"):
            return
        if line == "uci" and "at_start" in told:
            misbehave(told["at_start"])
        elif line == "uci":
            print(f"id name {told.get('name', 'Fake 1')}\n{OPTIONS}\nuciok", flush=True)
        elif line == "isready":
            print("readyok", flush=True)
        elif line.startswith("position"):
            ply = len(line.partition(" moves ")[2].split())
        elif line.startswith("go"):
            if "fault" in told and searches >= told.get("after", 0):
                misbehave(told["fault"])
                continue
            while len([n for n in os.listdir() if n.startswith("at-")]) < told.get("company", 0):
                open(f"at-{os.getpid()}", "w").close()
                time.sleep(0.01)
            searches += 1
            print(f"info score cp 999\ninfo multipv 1 score cp {ply}\ninfo multipv 2 score cp -5")
            print(f"info string score cp 7\nbestmove {'g8h6' if ply % 2 else 'g1h3'}", flush=True)
    time.sleep(600 * told.get("stays", 0))


main()
