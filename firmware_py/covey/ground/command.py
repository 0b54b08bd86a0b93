"""`covey ground`: see the fleet, or give it one order and wait until each drone shows it done."""

import argparse
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from covey.core.fleet import SILENT_S
from covey.core.modes import Action
from covey.errors import InputError
from covey.ground.desk import Desk
from covey.ground.station import ROUND_S
from covey.options import number
from covey.ports import Port, SerialPort, UdpPort, parse_address
from covey.site import MAX_SYSTEM_ID, Site, read_site

_POLL_S = 0.05
_ORDER_TIMEOUT_S = 15.0


def configure(parser: argparse.ArgumentParser) -> None:
    system_id = number(int, 1, MAX_SYSTEM_ID)
    parser.add_argument("--config", type=Path, required=True, metavar="SITE.toml", help="the fleet's site file")
    parser.add_argument("order", choices=["status", *(action.name.lower() for action in Action)])
    parser.add_argument("gone", nargs="?", type=system_id, metavar="N", help="for release: the drone that is gone")
    parser.add_argument(
        "--uav", type=system_id, action="append", metavar="N", help="only this drone; repeat for more (default: all)"
    )
    parser.add_argument(
        "--timeout",
        type=number(float, 2, 120),
        metavar="SECONDS",
        help=f"how long to keep trying (default: {_ORDER_TIMEOUT_S:g}; for status, {SILENT_S:g})",
    )
    parser.add_argument("--device", metavar="PATH", help="this machine's serial radio (default: radio.port)")


def run(args: argparse.Namespace) -> int:
    if args.order == "release" and not args.gone:
        raise InputError("release needs the number of the drone that is gone, as in `release 3`")
    if args.order != "release" and args.gone:
        raise InputError(f"for one drone, write `{args.order} --uav {args.gone}`")
    site = read_site(args.config)
    uavs = sorted(set(args.uav or site.plan.roster))
    if unknown := [uav for uav in uavs if uav not in site.plan.roster]:
        raise InputError(f"{args.config}: no uav has id {unknown[0]}")
    with closing(_port(site, args)) as port:
        port.read(time.monotonic())
        if port.problem:
            raise InputError(port.problem)
        desk = Desk(site.plan, port, site.key)
        if args.gone and args.gone not in site.plan.roster:
            print(f"Drone {args.gone} is not in the site file, so this releases only a stranger.", file=sys.stderr)
        succeeded = _status(desk, uavs, args) if args.order == "status" else _order(desk, uavs, args)
        if not succeeded and desk.advice:
            print(f"covey: {desk.advice}", file=sys.stderr)
    return 0 if succeeded else 1


def _port(site: Site, args: argparse.Namespace) -> Port:
    radio = site.file.radio
    if site.radio_port is None:
        raise InputError(f'{args.config}: radio.kind is "none", so use the RC switch or a command to the autopilot')
    if args.device and radio.kind != "serial":
        raise InputError(f'{args.config}: --device needs radio.kind = "serial"')
    if radio.kind != "udp":
        return SerialPort(args.device, radio.baud) if args.device else site.radio_port
    usual_port = parse_address(radio.listen)[1]
    for text in radio.ground:
        local = parse_address(text, usual_port)
        with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as trial:
            trial.bind((local[0], 0))  # fails unless the address is this machine's
            return UdpPort(local, [parse_address(uav.address or "", usual_port) for uav in site.file.uav])
    raise InputError(f"{args.config}: radio.ground must list this machine's address, since drones report only there")


def _listen(desk: Desk, timeout_s: float) -> Iterator[float]:
    """Keep the desk turning. Yields the time, once what it has heard can be believed."""
    began_s = now_s = time.monotonic()
    while now_s - began_s < timeout_s:
        time.sleep(_POLL_S)
        desk.tick(now_s := time.monotonic())
        if now_s - began_s >= ROUND_S:  # by now, live drones have outranked any recording
            yield now_s


def _status(desk: Desk, uavs: list[int], args: argparse.Namespace) -> bool:
    for now_s in _listen(desk, args.timeout or SILENT_S):
        if all_heard := not any(desk.absence(uav, now_s) for uav in uavs):
            break
    print(*desk.table(uavs if args.uav else sorted({*uavs, *desk.heard}), now_s), sep="\n")
    return all_heard


def _order(desk: Desk, uavs: list[int], args: argparse.Namespace) -> bool:
    desk.give(uavs, Action[args.order.upper()], args.gone or 0)
    said: dict[int, str] = {}
    for now_s in _listen(desk, args.timeout or _ORDER_TIMEOUT_S):
        # A drone that shared its id must forget its twin too, but one that is really gone cannot answer.
        outcomes = {uav: desk.outcome(uav, now_s) for uav in uavs if uav != args.gone or not desk.absence(uav, now_s)}
        for uav, (done, words) in outcomes.items():
            line = f"drone {uav}: {words}{' (still trying)' if done is None else ''}"
            if said.get(uav) != line:
                said[uav] = line
                print(line, flush=True)
        if outcomes and all(done is not None for done, _ in outcomes.values()):
            break
    failures = (
        {uav: words for uav, (done, words) in outcomes.items() if not done} if outcomes else {uavs[0]: "not heard"}
    )
    for uav, words in failures.items():
        print(f"covey: {args.order} is not confirmed by drone {uav}: {words}", file=sys.stderr)
    return not failures
