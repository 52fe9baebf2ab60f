// Refreshes a page in place, reads values off its charts, and keeps a long action going.
"use strict";

document.addEventListener("DOMContentLoaded", () => {
    // Only what differs is changed, so focus, typed text and open details stay as they are.
    function update(old, fresh) {
        if (old.nodeName !== fresh.nodeName) {
            old.replaceWith(fresh);
        } else if (old.nodeType !== Node.ELEMENT_NODE) {
            if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
        } else {
            for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
                const value = fresh.getAttribute(name);
                if (name === "open" || value === old.getAttribute(name)) continue;
                if (value === null) old.removeAttribute(name);
                else old.setAttribute(name, value);
            }
            const olds = [...old.childNodes];
            const freshes = [...fresh.childNodes];
            freshes.forEach((child, i) => (olds[i] ? update(olds[i], child) : old.append(child)));
            olds.slice(freshes.length).forEach((child) => child.remove());
        }
    }

    // A row may move, so nothing changes while the pointer is on a button or a chart is being read.
    function inUse(live) {
        const aimed = matchMedia("(hover: hover)").matches && live.querySelector(".button:hover");
        return (aimed && Date.now() - movedAt < 5000) || live.querySelector(".dq-reading");
    }

    async function refresh(live) {
        const stale = document.getElementById("dq-stale");
        if (document.hidden || !document.getElementById("dq-refresh").checked || inUse(live)) {
            return setTimeout(refresh, 500, live);
        }
        try {
            const response = await fetch(location.href, {
                headers: {"X-Durable-Queues-Refresh": "1"},
                signal: AbortSignal.timeout(30000),
            });
            const page = new DOMParser().parseFromString(await response.text(), "text/html");
            const fresh = page.getElementById(live.id);
            if (!response.ok || !fresh) throw new Error(response.statusText);
            if (!inUse(live)) update(live, fresh);
            stale.textContent = "";
        } catch {
            stale.textContent = stale.dataset.text;
        }
        live.classList.toggle("dq-stale", Boolean(stale.textContent));
        schedule(live);
    }

    function schedule(live) {
        const seconds = live.dataset.seconds;
        document.querySelector(".dq-live-control").hidden = !seconds;
        if (seconds) setTimeout(refresh, seconds * 1000, live);
    }

    // Show one column's values in the caption, or with no column the latest again.
    function read(chart, column) {
        const readings = JSON.parse(chart.dataset.readings);
        const reading = column !== undefined;
        const [when, ...values] = (reading ? readings[column] : Object.values(readings).at(-1)) ?? [];
        chart.classList.toggle("dq-reading", reading);
        chart.querySelectorAll(".dq-legend b").forEach((b, i) => (b.textContent = values[i] ?? "-"));
        chart.querySelector(".dq-when").textContent = reading ? (when ?? "") : "";
        const cursor = chart.querySelector(".dq-cursor");
        cursor.setAttribute("x", column ?? 0);
        cursor.setAttribute("width", reading ? 1 : 0);
    }

    for (const chart of document.querySelectorAll(".dq-chart")) {
        const svg = chart.querySelector("svg");
        const columns = svg.viewBox.baseVal.width;
        svg.addEventListener("pointermove", (event) => {
            const box = svg.getBoundingClientRect();
            read(chart, Math.floor(((event.clientX - box.left) / box.width) * columns));
        });
        svg.addEventListener("pointerleave", () => read(chart));
        chart.addEventListener("blur", () => read(chart));
        chart.addEventListener("keydown", (event) => {
            const step = {ArrowLeft: -1, ArrowRight: 1}[event.key];
            if (!step) return;
            const cursor = chart.querySelector(".dq-cursor").x.baseVal.value;
            const from = chart.classList.contains("dq-reading") ? cursor : columns;
            read(chart, Math.max(0, Math.min(columns - 1, from + step)));
            event.preventDefault();
        });
    }

    let movedAt = 0;
    document.addEventListener("pointermove", () => (movedAt = Date.now()));
    document.querySelectorAll("#dq-live").forEach(schedule);
    document.getElementById("dq-continue")?.submit();
});
