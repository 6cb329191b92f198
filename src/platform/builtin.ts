interface Builtins {
  'node:async_hooks': typeof import('node:async_hooks');
  'node:crypto': typeof import('node:crypto');
  'node:http': typeof import('node:http');
  'node:https': typeof import('node:https');
  'node:string_decoder': typeof import('node:string_decoder');
  'node:vm': typeof import('node:vm');
}

/**
 * One of Node's modules, in a runtime that has it. Unlike an `import`, this gives a bundler nothing to resolve, loads
 * nothing until it is called, and leaves the module's lazy exports alone: those of `node:http` load all of `fetch`.
 */
export function builtin<Name extends keyof Builtins>(name: Name): Builtins[Name] | undefined {
  return globalThis.process?.getBuiltinModule?.(name) as Builtins[Name] | undefined;
}
