/** One script's thread. Nothing here is ever freed: the thread ends with its script, and takes the sandbox with it. */
import { parentPort, workerData } from 'node:worker_threads';
import type { MessagePort } from 'node:worker_threads';
import { newQuickJSWASMModule, newVariant, RELEASE_SYNC } from 'quickjs-emscripten';
import type { QuickJSHandle } from 'quickjs-emscripten';
import { RESPONSE_LIMITS } from '../messages/limits.ts';
import { MOST_VALUES } from '../tools/input-size.ts';
import type { Ending, FromThread, ScriptLimits, ToThread } from './messages.ts';
import { PRELUDE } from './prelude.ts';

declare const WebAssembly: { Memory: new (pages: { initial: number; maximum: number }) => { grow: () => never } };

const PAGES_PER_MB = 16;
const STACK_BYTES = 1024 * 1024;
const LONGEST_ERROR = 4000;

const port = parentPort as MessagePort;
const { limits, wasmModule } = workerData as { limits: ScriptLimits; wasmModule: object };
let outputLeft = limits.outputCharacters;
let argumentsLeft: number = RESPONSE_LIMITS.characters;
let callsMade = 0;
let callsAnswered = 0;
let ending: Ending = { how: 'stuck' };

function post(message: FromThread): void {
  port.postMessage(message);
}

/** In a thread, `exit` ends only that thread. A script can't catch it, as it could an error. */
function end(how: Ending): never {
  post({ type: 'ended', ending: how });
  process.exit();
}

// QuickJS's own memory limit undercounts in this build. So it gets all its memory at once, which costs nothing until
// it is used, and asking for more ends the script.
const pages = limits.memoryMb * PAGES_PER_MB;
const wasmMemory = new WebAssembly.Memory({ initial: pages, maximum: pages });
wasmMemory.grow = () => end({ how: 'limit', limit: 'memory' });

const quickJs = await newQuickJSWASMModule(newVariant(RELEASE_SYNC, { wasmModule, wasmMemory }));
const runtime = quickJs.newRuntime({ maxStackSizeBytes: STACK_BYTES });
const vm = runtime.newContext();

function textIn(json: QuickJSHandle): string {
  return String(JSON.parse(vm.getString(json)));
}

/** Parsed, it would take many times its length, so its values are counted by the marks between its strings. */
function holdsTooMuch(json: string): boolean {
  const structure = json.replace(/\\./g, '').replace(/"[^"]*"/g, '');
  return structure.split(/[,[{]/, MOST_VALUES + 1).length > MOST_VALUES;
}

const print = vm.newFunction('print', (json) => {
  if (outputLeft < 0) return;
  const text = textIn(json);
  post({ type: 'output', text: text.slice(0, outputLeft), cut: text.length > outputLeft });
  outputLeft -= text.length;
});

const call = vm.newFunction('call', (nameJson, inputJson) => {
  if (callsMade === limits.calls) end({ how: 'limit', limit: 'calls' });
  const [name, input] = [textIn(nameJson), vm.getString(inputJson)];
  if ((argumentsLeft -= name.length + input.length) < 0) end({ how: 'limit', limit: 'arguments' });
  if (holdsTooMuch(input)) end({ how: 'limit', limit: 'values' });
  post({ type: 'call', id: callsMade, name, input });
  return vm.newNumber(callsMade++);
});

const settle = vm.newFunction('settle', (error?: QuickJSHandle) => {
  if (error) end({ how: 'threw', error: textIn(error).slice(0, LONGEST_ERROR) });
  ending = { how: 'returned', early: callsAnswered < callsMade };
});

const prelude = vm
  .callFunction(vm.evalCode(PRELUDE, 'prelude.js').unwrap(), vm.undefined, print, call, settle)
  .unwrap();

function tell(method: 'start' | 'answer' | 'fail', value: QuickJSHandle): void {
  value.consume((held) => vm.callMethod(prelude, method, [held]).unwrap());
}

port.on('message', (message: ToThread) => {
  if (message.type === 'start') {
    // It opens on the script's first line, so that errors give the model's own line numbers.
    const compiled = vm.evalCode(`(async () => {${message.code}\n})`, 'script.js', { type: 'global' });
    if (compiled.error) tell('fail', compiled.error);
    else tell('start', compiled.value);
  } else {
    callsAnswered++;
    tell('answer', vm.newString(JSON.stringify(message)));
  }
  const { error } = runtime.executePendingJobs();
  if (error) tell('fail', error);
  // A script has no timers, so only a call can wake it. One that it didn't await still gets to finish.
  if (callsAnswered === callsMade) end(ending);
});

post({ type: 'ready' });
