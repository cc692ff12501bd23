// Every page works without this script. It adds the reader's time zone, live progress and a few conveniences.
"use strict";

const each = (selector, visit, within = document) => within.querySelectorAll(selector).forEach(visit);

function showTimesInTheReadersZone() {
  const format = new Intl.DateTimeFormat(undefined, {
    year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23", timeZoneName: "short",
  });
  each("time", (time) => {
    time[time.classList.contains("age") ? "title" : "textContent"] = format.format(new Date(time.dateTime));
  });
}

// The address keeps the instant, so that it means the same to a reader in another zone.
function pickInTheReadersZone(field) {
  const picker = Object.assign(document.createElement("input"), { type: "datetime-local", step: 1 });
  const at = new Date(field.value);
  if (!isNaN(at)) picker.value = new Date(at - at.getTimezoneOffset() * 60000).toISOString().slice(0, 19);
  picker.addEventListener("change", () => { field.value = picker.value && new Date(picker.value).toISOString(); });
  field.type = "hidden";
  field.before(picker);
}

function countTheSelected(form) {
  const boxes = [...form.querySelectorAll("[name=cases]:enabled")];
  const update = (event) => {
    if (event?.target.matches("[data-all]")) boxes.forEach((box) => { box.checked = event.target.checked; });
    const count = boxes.filter((box) => box.checked).length;
    each("[data-count]", (label) => { label.textContent = count; }, form);
    each(".selection", (bar) => { bar.hidden = count === 0; }, form);
  };
  form.addEventListener("change", update);
  addEventListener("pageshow", () => update());
}

function showOnlyTheRoutesFields(form) {
  const update = () => each("[data-routes]", (fields) => {
    fields.hidden = fields.disabled = !fields.dataset.routes.split(" ").includes(form.elements.route.value);
  }, form);
  each("[data-required]", (field) => { field.required = true; }, form);
  form.elements.route.addEventListener("change", update);
  addEventListener("pageshow", update);
}

// A new stage brings other buttons, so the whole page is loaded again.
async function follow(progress) {
  await new Promise((resume) => setTimeout(resume, 1000));
  const answer = document.hidden ? null : await fetch(progress.dataset.live).catch(() => null);
  if (answer?.redirected) return location.reload();
  progress.classList.toggle("stale", !document.hidden && !answer?.ok);
  if (!answer?.ok) return follow(progress);
  const next = new DOMParser().parseFromString(await answer.text(), "text/html").getElementById("progress");
  if (!next.dataset.live || next.dataset.stage !== progress.dataset.stage) return location.reload();
  if (next.isEqualNode(progress)) return follow(progress);
  progress.replaceWith(next);
  return follow(next);
}

showTimesInTheReadersZone();
each("[data-moment]", pickInTheReadersZone);
each("[data-selection]", countTheSelected);
each("[data-proposal]", showOnlyTheRoutesFields);
each("[data-live]", follow);
each("[data-back]", (link) => link.addEventListener("click", (event) => {
  if (history.length > 1) { event.preventDefault(); history.back(); }
}));
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, textarea, select")) each(".find input", (field) => { event.preventDefault(); field.focus(); });
});
