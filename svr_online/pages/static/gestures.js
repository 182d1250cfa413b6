/**
 * Recognizes touch and mouse gestures on `overlay`. Positions are fractions of its width and height.
 *
 *   onHover(x, y)       a tap or a mouse move; onLeave() when the tooltip should be hidden
 *   onZoom(from, to)    this part of the range at the last onStart() should fill the view
 *   onSelect(from, to)  a mouse drag in progress, which ends with onZoom()
 *   onReset()           a double click of a mouse
 *
 * The style sheet leaves vertical swipes to the browser, so that the page still scrolls.
 */
function addGestureListeners(overlay, { onHover, onLeave, onStart, onZoom, onSelect, onReset }) {
  const MAX_TAP_PIXELS = 8;
  const pointers = new Map();
  let isDragging = false;

  function getPosition({ clientX, clientY }) {
    const box = overlay.getBoundingClientRect();
    return [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
  }

  /** Starts a new gesture from the current view. Called whenever a pointer is added or removed. */
  function restartGesture() {
    for (const pointer of pointers.values()) pointer.startX = pointer.x;
    onStart();
  }

  /** Pans and zooms so that each pointer stays over the time at which it started. */
  function applyTouchTransform() {
    const [first, second] = pointers.values();
    const scale = second
      ? Math.abs(second.startX - first.startX) / Math.max(Math.abs(second.x - first.x), 0.02)
      : 1;
    const getMidpoint = (key) => (first[key] + (second ?? first)[key]) / 2;
    const from = getMidpoint("startX") - getMidpoint("x") * scale;
    onZoom(from, from + scale);
  }

  const getSelection = ({ startX, x }) => [
    Math.max(Math.min(startX, x), 0),
    Math.min(Math.max(startX, x), 1),
  ];

  overlay.onpointerdown = (event) => {
    if (event.button) return;
    overlay.setPointerCapture(event.pointerId);
    isDragging = pointers.size > 0;
    pointers.set(event.pointerId, { x: getPosition(event)[0] });
    restartGesture();
  };
  overlay.onpointermove = (event) => {
    const pointer = pointers.get(event.pointerId);
    if (!pointer) return onHover(...getPosition(event));
    [pointer.x] = getPosition(event);
    isDragging ||= Math.abs(pointer.x - pointer.startX) * overlay.clientWidth > MAX_TAP_PIXELS;
    if (!isDragging) return;
    onLeave();
    if (event.pointerType === "mouse") onSelect(...getSelection(pointer));
    else applyTouchTransform();
  };
  overlay.onpointerup = overlay.onpointercancel = (event) => {
    const pointer = pointers.get(event.pointerId);
    if (!pointers.delete(event.pointerId)) return;
    if (event.type === "pointercancel") onLeave();
    else if (!isDragging) onHover(...getPosition(event));
    else if (event.pointerType === "mouse") {
      onLeave();
      onZoom(...getSelection(pointer));
    }
    restartGesture();
  };
  overlay.onpointerleave = (event) => event.pointerType === "mouse" && onLeave();
  overlay.onclick = (event) => event.pointerType === "mouse" && event.detail === 2 && onReset();
  document.addEventListener("pointerdown", (event) => event.target !== overlay && onLeave());
}
