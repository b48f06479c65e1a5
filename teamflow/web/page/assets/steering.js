// What a person can do to one task of a live run: steer its agent, cancel it, or try it again.
import { actButton, confirmedAct } from "./acts.js";
import { h } from "./dom.js";
import { draftBox, draftOf, setDraft } from "./drafts.js";
import { isLive } from "./state.js";

const WORKING_KINDS = ["agent", "wakeup", "shell", "action"];

export function steering(task) {
  const mayCancel = ["pending", "running", "waiting"].includes(task.status);
  const mayRetry = ["failed", "cancelled"].includes(task.status) || isBetweenAttempts(task);
  if (!isLive() || !(mayCancel || mayRetry)) return null;
  return h(
    "footer.steering",
    { key: `steer ${task.id}` },
    task.status === "running" && task.teammate && steerBox(task),
    mayRetry && actButton("Retry", { key: "retry", request: { do: "retry", task: task.id } }),
    task.status === "running" && WORKING_KINDS.includes(task.kind) && restartButton(task),
    mayCancel && cancelButton(task),
  );
}

const isBetweenAttempts = (task) => task.status === "pending" && task.attempts > 0;

function steerBox({ id, teammate }) {
  const draft = `steer ${id}`;
  const text = draftOf(draft) ?? "";
  return [
    draftBox(draft, `Steer ${teammate}`),
    actButton("Interrupt", {
      request: { do: "steer", task: id, text },
      isReady: text.trim() !== "",
      then: () => setDraft(draft, null),
      class: "sends",
      title: `Stop ${teammate}'s turn, and go on with this message`,
    }),
  ];
}

function restartButton({ id }) {
  return confirmedAct("Retry…", {
    title: `Start ${id} again?`,
    text: "The attempt that is under way is stopped, and another begins.",
    label: "Start it again",
    request: { do: "retry", task: id },
  });
}

function cancelButton({ id }) {
  return confirmedAct("Cancel…", {
    title: `Cancel ${id}?`,
    text: "The tasks that need it are blocked, and the rest of the run goes on.",
    label: "Cancel the task",
    request: { do: "cancel", task: id },
    style: "danger",
  });
}
