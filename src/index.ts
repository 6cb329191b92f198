export type { QueueSnapshot } from '../machines/queue/queue.ts';
export type { LimitName, StopReason } from './messages/ending.ts';
export { fromAgent } from './agent/actor-logic.ts';
export type { AgentActorEvent, AgentActorInput, AgentActorSnapshot } from './agent/actor-logic.ts';
export type { TurnSnapshot } from '../machines/turn.ts';
export { createAgent } from './agent/agent.ts';
export type { Agent } from './agent/agent.ts';
export type { Inference } from './driver/infer.ts';
export type { Logger } from './callbacks.ts';
export type { PendingApproval, ToolEvent, TurnEvent } from './agent/events.ts';
export type { Hooks, RequestChanges, RequestFacts, ResultFacts } from './agent/hooks.ts';
export type { Input } from './agent/input.ts';
export type { AgentOptions, Channels, Limits, RetryOptions, SendOptions, SpeechOptions } from './agent/options.ts';
export { dropOldest, summarize } from './conversation/strategies.ts';
export type { ContextStrategy, StrategyJob, SummarizeOptions } from './conversation/strategies.ts';
export type { TurnResult } from './agent/result.ts';
export type { Turn, Work, Wrapper } from './agent/turn.ts';
export type { Clock } from './clock.ts';
export { ModelError } from './models/model-error.ts';
export type {
  Model,
  ModelContext,
  ModelLimits,
  ModelSession,
  ResponseEnd,
  ResponseSink,
  ToolChoice,
  ProviderFields,
  ToolSpec,
} from './models/model.ts';
export type {
  Content,
  FileBlock,
  ImageBlock,
  ProviderBlock,
  RedactedThinkingBlock,
  ResponseBlock,
  TextBlock,
  ThinkingBlock,
  ToolCall,
  ToolResult,
} from './messages/blocks.ts';
export type { DraftBlock, DraftCall, ModelFailure, ResponseStop, Usage } from './messages/draft.ts';
export type { Remedy } from './messages/remedies.ts';
export type { JsonObject } from './messages/json.ts';
export type { InputMessage, Message, NoticeMessage, ResponseMessage, ResultsMessage } from './messages/messages.ts';
export type { CallAccount } from './messages/texts/notices.ts';
export type { Delivery } from './speech/receipt.ts';
export type { Disposition, Role, RoutingMode } from './speech/route.ts';
export { memoryStore } from './stores/memory.ts';
export type { ActiveTurn } from './agent/active.ts';
export type { TranscriptCall, TranscriptEntry } from './messages/transcript.ts';
export { BusyError, SupersededError } from './stores/store.ts';
export type {
  Attachment,
  AuditRecord,
  Claim,
  ConversationPage,
  ConversationSummary,
  JournalRecord,
  Standing,
  Store,
  Write,
} from './stores/store.ts';
export type { Joined, JoinOptions, Line, Mailbox, MailItem, SharedStore } from './stores/shared.ts';
export { skipReply, think } from './tools/built-in.ts';
export { toolResult } from './tools/outcome.ts';
export type { ResultOptions } from './tools/outcome.ts';
export { tool } from './tools/tool.ts';
export type { CallRequest, CallResult, Infer, Schema, Tool, ToolContext } from './tools/tool.ts';
export type { Tools } from './tools/toolbox.ts';
