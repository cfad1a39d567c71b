// A double click sends a form once. Otherwise the browser would drop the first answer, which may be the only one.
{
  let sent;
  addEventListener("submit", (event) => {
    const { target, submitter, timeStamp } = event;
    const isRepeat = sent?.target === target && sent.submitter === submitter && timeStamp - sent.timeStamp < 3000;
    if (isRepeat) event.preventDefault();
    else if (!event.defaultPrevented) sent = { target, submitter, timeStamp };
  });
  addEventListener("pageshow", () => (sent = undefined));
}
