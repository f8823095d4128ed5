// Where the photo or the camera is shown, with a box on each face.
// A picture is { blob, width, height, mirrored, cropped }; it has no size when the browser cannot show it.
import { button, fill, h, icon, name, refill } from "../lib/dom.js";
import { share } from "../lib/format.js";
import { emptyState, notice } from "../lib/notices.js";
import { capture, closeCamera, openCamera } from "./camera.js";
import { upright } from "./upright.js";

export class Stage {
  #still = null;
  #stream = null;
  #video = h("video.mirrored", { playsinline: true, "aria-label": "Camera" });
  #boxes = h("div.boxes", { "aria-hidden": "true" });
  #viewport = h("div.viewport");
  #trouble = h("div");
  #input = h("input", { type: "file", accept: "image/*,.heic,.pgm", hidden: true });
  #cameraButton = button("", () => (this.isLive ? this.#stopCamera() : this.#startCamera()));
  #freezeButton = button([icon("pause"), "Freeze"], () => this.#freeze());
  #onChange;
  #signal;

  constructor(signal, onChange) {
    this.#signal = signal;
    this.#onChange = onChange;
    const choose = button([icon("photo"), "Choose a photo"], () => this.#input.click());
    const tools = h("div.actions", choose, this.#cameraButton, this.#freezeButton, this.#input);
    this.element = h(
      "section.card.stack.stage",
      { "aria-label": "Photo or camera" },
      this.#viewport,
      tools,
      this.#trouble,
    );
    this.#video.muted = true;
    this.#video.onresize = () => this.isLive && this.#fit(this.#video.videoWidth, this.#video.videoHeight);
    this.#acceptFiles();
    this.#showNothing();
    signal.addEventListener("abort", () => closeCamera(this.#stream));
  }

  get isLive() {
    return Boolean(this.#stream) && !this.#still;
  }

  /** The photo, or the camera's present frame; null when there is neither. */
  async picture() {
    return this.isLive ? capture(this.#video) : this.#still;
  }

  /** Shows a picture in place of the camera, which stays ready to go back to. */
  async hold(picture) {
    this.#still = picture;
    const src = URL.createObjectURL(await upright(picture.blob));
    const image = h(picture.mirrored ? "img.mirrored" : "img", { src, alt: "The photo" });
    const decoded = await image.decode().then(
      () => true,
      () => false,
    );
    URL.revokeObjectURL(src);
    if (this.#still !== picture) return;
    if (!decoded)
      return this.#show(
        emptyState("photo", "No preview", "This browser cannot show the file, but the service may read it."),
      );
    Object.assign(picture, { width: image.naturalWidth, height: image.naturalHeight });
    this.#showMedia(image, picture.width, picture.height);
  }

  /** Each mark is { box, label, tone, onPick }. Picking by keyboard goes through the result's own buttons. */
  mark(picture, marks) {
    const drawn = ({ box, label, tone, onPick }) => {
      const left = picture.mirrored ? picture.width - box.x - box.width : box.x;
      const style = {
        left: share(left, picture.width),
        top: share(box.y, picture.height),
        width: share(box.width, picture.width),
        height: share(box.height, picture.height),
      };
      const classes = [
        tone,
        onPick && "pickable",
        box.y + box.height > 0.88 * picture.height && "low",
      ].filter(Boolean);
      return h(`div.box.${classes.join(".")}`, { style, onclick: onPick }, label && h("span", name(label)));
    };
    fill(this.#boxes, picture?.width ? marks.map(drawn) : []);
  }

  #acceptFiles() {
    const take = async (file) => {
      if (!file) return;
      closeCamera(this.#stream);
      this.#stream = null;
      await this.hold({ blob: file });
      this.#onChange();
    };
    const options = { signal: this.#signal };
    this.#input.onchange = () => {
      take(this.#input.files[0]);
      this.#input.value = ""; // so that the same file can be chosen again
    };
    // On the whole page, since a file dropped beside the target would replace the console.
    const dragged = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      this.#viewport.classList.toggle("dropping", event.type === "dragover");
      if (event.type === "drop") take(event.dataTransfer.files[0]);
    };
    for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, dragged, options);
    addEventListener("paste", (event) => take(event.clipboardData.files[0]), options);
  }

  async #startCamera() {
    try {
      this.#stream ??= await openCamera();
      if (this.#signal.aborted) return closeCamera(this.#stream);
      this.#stream.getVideoTracks()[0].onended = () => this.#stopCamera();
      this.#video.srcObject = this.#stream;
      await this.#video.play();
    } catch (error) {
      closeCamera(this.#stream);
      this.#stream = null;
      return fill(this.#trouble, notice("bad", "The camera is not available", error.message));
    }
    this.#still = null;
    this.#showMedia(this.#video, this.#video.videoWidth, this.#video.videoHeight);
    this.#onChange();
  }

  #stopCamera() {
    closeCamera(this.#stream);
    this.#stream = this.#still = null;
    this.#showNothing();
    this.#onChange();
  }

  async #freeze() {
    await this.hold(await this.picture());
    this.#cameraButton.focus();
    this.#onChange();
  }

  #showNothing() {
    this.#show(emptyState("face", "Drop a photo here", "Or paste one, choose one, or use the camera."));
  }

  #showMedia(media, width, height) {
    this.#show(h("div.frame", media, fill(this.#boxes)));
    this.#fit(width, height);
  }

  #fit(width, height) {
    this.#viewport.style.setProperty("--ratio", width / height);
  }

  #show(content) {
    fill(this.#viewport, content);
    refill(this.#trouble);
    const label = this.isLive ? "Stop camera" : this.#stream ? "Back to camera" : "Use camera";
    fill(this.#cameraButton, icon("camera"), label);
    this.#freezeButton.hidden = !this.isLive;
  }
}
