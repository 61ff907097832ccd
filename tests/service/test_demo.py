import socket
import subprocess
import sys

from nodulecad.demo.local_service import free_port


def test_the_demo_shows_markers_and_exits_when_there_is_no_terminal():
    command = [sys.executable, "-m", "nodulecad", "demo"]
    shown = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
    ).stdout
    for expected in ("Comprehensive 3D SR", "\nright ", "\nleft ", "research use"):
        assert expected in shown


def test_a_free_port_is_not_given_out_twice_and_can_be_listened_on():
    ports = [free_port() for _ in range(300)]
    assert len(set(ports)) == len(ports)
    socket.create_server(("127.0.0.1", ports[0])).close()
