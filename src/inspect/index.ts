export { recordTrace } from './recorder.ts';
export type { Recorder, RecorderOptions } from './recorder.ts';
export { redacted } from './stately.ts';
export type { TraceRecord } from './trace.ts';
export { startViewer, viewTrace } from './viewer.ts';
export type { LiveViewer, Viewer, ViewerOptions } from './viewer.ts';
export type { Agents } from './watcher.ts';
