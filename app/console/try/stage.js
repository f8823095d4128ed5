// Where the photo or the camera is shown, with a box on each face.
// A picture is { blob, width, height, mirrored, cropped }; it has no size when the browser cannot show it.
import { actions, button, fill, h, icon, refill } from "../lib/dom.js";
import { emptyState, notice } from "../lib/notices.js";
import { Boxes } from "./boxes.js";
import { capture, closeCamera, openCamera } from "./camera.js";
import { upright } from "./upright.js";

export class Stage {
  /** The pictures on the stage, of which `#still` is the one in view. */
  #stills = [];
  #still = null;
  #stream = null;
  #video = h("video.mirrored", { playsinline: true, "aria-label": "Camera" });
  #boxes = new Boxes();
  #viewport = h("div.viewport");
  #strip = h("div");
  #trouble = h("div");
  #input = h("input", { type: "file", accept: "image/*,.heic,.pgm", multiple: true, hidden: true });
  #cameraButton = button("", () => this.#startCamera());
  #stopButton = button([icon("stop"), "Stop camera"], () => this.#stopCamera());
  #freezeButton = button([icon("pause"), "Freeze"], async () => this.#turnTo(await this.picture()));
  #onChange;
  #signal;

  constructor(signal, onChange) {
    this.#signal = signal;
    this.#onChange = onChange;
    const choose = button([icon("photo"), "Choose photos"], () => this.#input.click());
    const tools = actions(choose, this.#cameraButton, this.#freezeButton, this.#stopButton, this.#input);
    this.element = h(
      "section.card.stack.stage",
      { "aria-label": "Photo or camera" },
      this.#viewport,
      this.#strip,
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

  /** Every photo that was chosen, or else the one frame. */
  async pictures() {
    return this.isLive ? [await this.picture()] : this.#stills;
  }

  /** Shows a picture in place of the camera, which stays ready to go back to. */
  async hold(picture) {
    if (picture === this.#still) return;
    if (!this.#stills.includes(picture)) this.#stills = [picture];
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

  /** See `Boxes.draw`. */
  mark(picture, marks) {
    this.#boxes.draw(picture, marks);
  }

  async #turnTo(picture) {
    await this.hold(picture);
    this.#onChange();
  }

  #acceptFiles() {
    const take = async (...files) => {
      if (!files.length) return;
      closeCamera(this.#stream);
      this.#stream = null;
      this.#stills = files.map((blob) => ({ blob }));
      await this.#turnTo(this.#stills[0]);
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
      if (this.#signal.aborted) return closeCamera(this.#stream);
      this.#stream.getVideoTracks()[0].onended = () => this.#stopCamera();
      this.#video.srcObject = this.#stream;
      await this.#video.play();
    } catch (error) {
      closeCamera(this.#stream);
      this.#stream = null;
      this.#showTools();
      return fill(this.#trouble, notice("bad", "The camera is not available", error.message));
    }
    [this.#stills, this.#still] = [[], null];
    this.#showMedia(this.#video, this.#video.videoWidth, this.#video.videoHeight);
    this.#onChange();
  }

  /** A frozen frame stays, with what has been said about it. */
  #stopCamera() {
    closeCamera(this.#stream);
    this.#stream = null;
    if (this.#still) return this.#showTools();
    this.#showNothing();
    this.#onChange();
  }

  #showNothing() {
    this.#show(emptyState("face", "Drop photos here", "Or paste them, choose them, or use the camera."));
  }

  #showMedia(media, width, height) {
    this.#show(h("div.frame", media, this.#boxes.element));
    this.#boxes.draw(null, []);
    this.#fit(width, height);
  }

  #fit(width, height) {
    this.#viewport.style.setProperty("--ratio", width / height);
  }

  #show(content) {
    fill(this.#viewport, content);
    refill(this.#trouble);
    const tab = (picture, index) =>
      Object.assign(
        button(`Photo ${index + 1}`, () => this.#turnTo(picture), "small"),
        {
          ariaPressed: picture === this.#still,
        },
      );
    refill(this.#strip, this.#stills.length > 1 && actions(this.#stills.map(tab)));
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
