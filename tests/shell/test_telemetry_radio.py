"""What a daemon with nine talkative peers puts on the autopilot's other port, where the telemetry radio is."""

import time

from covey.core import wire
from covey.core.signals import Vehicle
from covey.peerlink import PeerLink
from covey.site import read_site
from covey_sitl.live.copter import Copter
from covey_sitl.live.host import LOOPBACK, drain
from covey_sitl.scenario import FRAME
from covey_sitl.scenario_file import DEMO, read_scenario
from shell.bench import KEY, SPEEDUP, Bench
from shell.rig import GPS_START_S

PADS = {uav: complex(2 * uav, 2) for uav in range(1, 11)}
SECONDS = 8


class Peers:
    """Drones 2 to 10, each beaconing at 10 Hz to the real daemon of drone 1."""

    def __init__(self, host, folder):
        self._udp, self._daemon = host.udp_socket(), (LOOPBACK, host.claim_udp_port())
        radio, address = 'listen = "{}:{}"'.format(*self._daemon), "{}:{}".format(*self._udp.getsockname())
        self.bench = Bench(host, folder, 1, PADS, radio, lambda _: address)
        self._plan = read_site(folder / "site.toml").plan
        self._links = {uav: PeerLink(KEY, uav) for uav in PADS if uav != 1}
        self._due_s, self.all_heard = 0.0, False

    def talk(self, gps_time_s):
        if gps_time_s < self._due_s:
            return
        self._due_s, frame = (gps_time_s // 0.1 + 1) * 0.1, self._plan.frame
        for uav, link in self._links.items():
            at = self._plan.roster[uav].pad
            beacon = wire.Beacon(epoch=1, digest=self._plan.digest, position=at, stop=at, wishes=(at, at))
            vehicle = Vehicle(time_s=0, position=at, velocity=0j, height_m=3, yaw_rad=0)
            for data in (link.seal(wire.encode(beacon, frame), gps_time_s), *link.announce(vehicle, frame, gps_time_s)):
                self._udp.sendto(data, self._daemon)
        for data, _ in drain(self._udp):
            for packet in self._links[2].open(data, 0, gps_time_s):
                if isinstance(message := wire.decode(packet.payload, FRAME), wire.Beacon):
                    self.all_heard = message.hears.bit_count() == 9


def check(forwarded):
    assert {(message.get_srcSystem(), message.get_srcComponent()) for message in forwarded} == {(1, 191)}
    assert {message.get_type() for message in forwarded} <= {"HEARTBEAT", "STATUSTEXT", "TIMESYNC"}
    bytes_per_s = sum(len(message.get_msgbuf()) for message in forwarded) / SECONDS
    print(f"{bytes_per_s:.0f} B/s")
    assert 0 < bytes_per_s < 200


def test_nothing_of_nine_peers_is_among_what_an_autopilot_would_forward(host, tmp_path):
    peers = Peers(host, tmp_path)
    bench = peers.bench
    bench.alongside = lambda: peers.talk(GPS_START_S + bench.now_s)
    bench.start()
    bench.until(lambda: peers.all_heard)
    bench.sent.clear()
    bench.wait(SECONDS)
    assert peers.all_heard
    # ArduPilot keeps to itself only what is addressed to its own system and component.
    targets = [
        (getattr(message, "target_system", 0), getattr(message, "target_component", 0)) for message in bench.sent
    ]
    check([message for message, target in zip(bench.sent, targets, strict=True) if target != (1, 1)])


def test_nothing_of_nine_peers_comes_out_of_real_arducopters_other_port(arducopter, host, tmp_path):
    peers, forwarded = Peers(host, tmp_path), []
    copter = Copter(arducopter, read_scenario(DEMO), 1, PADS[1], peers.bench.port, host, tmp_path / "copter")
    hear = copter._hear

    def tap(message, error):
        if (message.get_srcSystem(), message.get_srcComponent()) != (1, 1):
            forwarded.append(message)
        hear(message, error)

    def until(done):
        deadline_s = time.monotonic() + 90
        while not done():
            assert time.monotonic() < deadline_s, (copter.complaint, copter.death)
            time.sleep(0.01)
            copter.exchange(0j)
            if copter.gps_time_s:
                peers.talk(copter.gps_time_s)

    copter._hear = tap
    until(lambda: copter.armed)
    copter.set_parameter("SIM_SPEEDUP", SPEEDUP)
    peers.bench.start()
    until(lambda: peers.all_heard)
    forwarded.clear()
    end_s = copter.gps_time_s + SECONDS
    until(lambda: copter.gps_time_s >= end_s)
    assert peers.all_heard
    check(forwarded)
