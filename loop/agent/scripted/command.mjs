// The least agent that keeps the command engine's contract: it does as the model says.
import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

const { FSD_MODEL, FSD_MODEL_URL, FSD_RESULT } = process.env;
const tools = {
  read: ({ path }) => readFileSync(path, "utf8"),
  edit: ({ path, new: text }) => {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
    return "Done.";
  },
  shell: ({ command }) => spawnSync("sh", ["-c", command], { encoding: "utf8" }).output.join(""),
};

const messages = [{ role: "user", content: readFileSync(0, "utf8") }];
for (;;) {
  const body = JSON.stringify({ model: FSD_MODEL, messages });
  const response = await fetch(`${FSD_MODEL_URL}/chat/completions`, { method: "POST", body });
  if (!response.ok) throw new Error(`the model answered ${response.status}`);
  const [event] = (await response.text()).split("\n");
  const reply = JSON.parse(event.slice("data: ".length)).choices[0].delta;
  if (!reply.tool_calls) {
    console.log(reply.content);
    if (reply.content.startsWith("{")) writeFileSync(FSD_RESULT, reply.content);
    break;
  }
  const { name, arguments: args } = reply.tool_calls[0].function;
  messages.push(reply, { role: "tool", content: tools[name]?.(JSON.parse(args)) ?? `There is no tool ${name}.` });
}
