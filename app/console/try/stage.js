// Where the photo or the camera is shown, with a box on each face.
import { actions, button, fill, h, icon, refill } from "../lib/dom.js";
import { emptyState, notice } from "../lib/notices.js";
import { Boxes } from "./boxes.js";
import { capture, openCamera } from "./camera.js";
import { pictureOf } from "./pictures.js";

export class Stage {
  /** The picture in view, unless that is the camera's. */
  still = null;
  #stream = null;
  #video = h("video.mirrored", { playsinline: true, "aria-label": "Camera" });
  #boxes = new Boxes();
  #viewport = h("div.viewport");
  #trouble = h("div");
  #input = h("input", { type: "file", accept: "image/*,.heic,.pgm", multiple: true, hidden: true });
  #cameraButton = button("", () => this.#startCamera());
  #stopButton = button("Stop camera", () => this.#stopCamera());
  #freezeButton = button("Freeze", () => this.freeze());
  #onPictures;
  #signal;

  /** `onPictures` gets the pictures that the user has brought, or none when the camera starts or stops. */
  constructor(signal, onPictures) {
    this.#signal = signal;
    this.#onPictures = onPictures;
    const choose = button([icon("photo"), "Choose photos"], () => this.#input.click());
    const tools = actions(choose, this.#cameraButton, this.#freezeButton, this.#stopButton, this.#input);
    const label = { "aria-label": "Photo or camera" };
    this.element = h("section.card.stack", label, this.#viewport, tools, this.#trouble);
    this.#video.muted = true;
    this.#video.onresize = () => this.isLive && this.hold(null);
    this.#acceptFiles();
    this.hold(null);
    signal.addEventListener("abort", () => this.#closeCamera());
  }

  get hasCamera() {
    return Boolean(this.#stream);
  }

  get isLive() {
    return this.hasCamera && !this.still;
  }

  frame() {
    return capture(this.#video);
  }

  async freeze() {
    this.#take([await this.frame()]);
  }

  /** Shows a picture in place of the camera, which stays ready to go back to. Null shows the camera, if on. */
  hold(picture) {
    this.still = picture;
    const media = this.isLive ? this.#video : picture?.image;
    const words = picture
      ? ["photo", "No preview", "This browser cannot show the file, but the service may read it."]
      : ["face", "Drop photos here", "Or paste them."];
    const ratio = picture ? picture.width / picture.height : media?.videoWidth / media?.videoHeight;
    this.#viewport.style.setProperty("--ratio", ratio);
    fill(this.#viewport, media ? h("div.frame", media, this.#boxes.element) : emptyState(...words));
    this.mark(null, []);
    refill(this.#trouble);
    this.#showTools();
  }

  /** See `Boxes.draw`. */
  mark(picture, marks) {
    this.#boxes.draw(picture, marks);
  }

  #take(pictures) {
    if (this.#signal.aborted) return;
    this.hold(pictures[0] ?? null);
    this.#onPictures(pictures);
  }

  #acceptFiles() {
    const take = async (...files) => {
      if (!files.length) return;
      this.#closeCamera();
      this.#take(await Promise.all(files.map(pictureOf)));
    };
    const options = { signal: this.#signal };
    this.#input.onchange = () => {
      take(...this.#input.files);
      this.#input.value = ""; // so that the same file can be chosen again
    };
    // On the whole page, since a file dropped beside the target would replace the console.
    const dragged = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      this.#viewport.classList.toggle("dropping", event.type === "dragover");
      if (event.type === "drop") take(...event.dataTransfer.files);
    };
    for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, dragged, options);
    addEventListener("paste", (event) => take(...event.clipboardData.files), options);
  }

  async #startCamera() {
    try {
      this.#stream ??= await openCamera();
      if (this.#signal.aborted) return this.#closeCamera();
      this.#stream.getVideoTracks()[0].onended = () => this.#stopCamera();
      this.#video.srcObject = this.#stream;
      await this.#video.play();
    } catch (error) {
      this.#closeCamera();
      return fill(this.#trouble, notice("bad", "The camera is not available", error.message));
    }
    this.#take([]);
  }

  /** A frozen frame stays, with what has been said about it. */
  #stopCamera() {
    this.#closeCamera();
    if (!this.still) this.#take([]);
  }

  #closeCamera() {
    this.#stream?.getTracks().forEach((track) => track.stop());
    this.#stream = null;
    this.#showTools();
  }

  #showTools() {
    const focused = document.activeElement;
    fill(this.#cameraButton, icon("camera"), this.#stream ? "Back to camera" : "Use camera");
    this.#cameraButton.hidden = this.isLive;
    this.#freezeButton.hidden = !this.isLive;
    this.#stopButton.hidden = !this.#stream;
    if (focused.hidden) (this.isLive ? this.#freezeButton : this.#cameraButton).focus();
  }
}
