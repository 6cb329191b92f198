export { chatHandler } from './handler.ts';
export type { ChatHandler, ChatHandlerOptions } from './handler.ts';
export { fromUIMessages } from './import.ts';
export type { ChatMetadata } from './endings.ts';
