"""GStreamer's RTSP server, for Debian's Python: rtsp_server.py PORT PICTURE RATE KILOBITS PASSWORD."""

import sys

import gi

gi.require_versions({"Gst": "1.0", "GstRtspServer": "1.0"})
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

port, picture, rate, kilobits, password = sys.argv[1:]
Gst.init(None)
factory = GstRtspServer.RTSPMediaFactory()
# The file is read again for each frame, so replacing it changes the scene.
factory.set_launch(
    f'( multifilesrc location="{picture}" loop=true caps=image/jpeg,framerate={rate}/1 ! jpegdec '
    "! clocksync ! videoconvert ! video/x-raw,format=I420 "
    f"! x264enc tune=zerolatency speed-preset=ultrafast bitrate={kilobits} threads=1 key-int-max={rate} "
    "! rtph264pay name=pay0 config-interval=1 )"
)
factory.add_role_from_structure(
    Gst.Structure.new_from_string("viewer, media.factory.access=true, media.factory.construct=true")
)
token, auth = GstRtspServer.RTSPToken(), GstRtspServer.RTSPAuth()
token.set_string("media.factory.role", "viewer")
auth.add_basic(GstRtspServer.RTSPAuth.make_basic("door", password), token)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=port)
server.set_auth(auth)
server.get_mount_points().add_factory("/live", factory)
server.attach(None)
print("listening", flush=True)
GLib.MainLoop().run()
