// Prints each turn as it ends, using only docs/protocol.md.
//
//   npm install && node subscribe.mjs ipc:///var/lib/edged/events.sock

import { Subscriber } from "zeromq";

const socket = new Subscriber();
socket.connect(process.argv[2]);
socket.subscribe(); // to everything, so that a jump in `seq` means a loss

let last;
for await (const [, body] of socket) {
  const event = JSON.parse(body);
  if (event.schema !== 1) throw new Error(`this reads schema 1, not ${event.schema}`);
  if (last && event.run !== last.run) console.error("the daemon has restarted");
  else if (last && event.seq !== last.seq + 1) console.error(`lost ${event.seq - last.seq - 1} event(s)`);
  last = event;
  if (event.type === "identity" && event.final) console.log(`${event.stream}\t${event.speaker ?? "unknown"}`);
}
