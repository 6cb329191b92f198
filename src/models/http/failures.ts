/**
 * Which kind of failure an error is, for every adapter. The engine can repair a rejection that nobody recognised,
 * and a false match would send it the wrong way: so each pattern is a code or a sentence that some server really sends.
 */
import type { ModelFailure } from '../model-error.ts';
import type { Complaint } from './complaint.ts';

/** A cause is named at the start, and what follows may quote the prompt. */
const READ = 1000;

const anyOf = (...patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join('|'), 'i');

const SPENT = anyOf(
  /insufficient.(quota|balance|credit|funds)|credit balance|out of credits|arrearage/,
  /spend_limit_reached|billing_hard_limit|key limit exceeded/,
);
/** A rate limit may be worded like this too, but then it says how long to wait. */
const CAPPED = /spend(ing)?.(limit|cap)|usage limit/i;

/** The first that matches decides. */
const WORDINGS: [ModelFailure, RegExp][] = [
  ['fatal', /the stand-in rejects this request/i],
  ['bad_call', /tool_use_failed|error parsing tool call/i],
  [
    'context_too_long',
    anyOf(
      /(prompt|input) is too long|input token count.{0,30}exceeds|range of input length/,
      // Go servers report a timeout as "context deadline exceeded".
      /exceed.{0,44}context(?! deadline| cancel)|context.(length|window|size).{0,20}exceed|exceeded model token limit/,
      /maximum (context|prompt) length|context length is only/,
    ),
  ],
  ['request_too_large', /request_body_too_large|request_json_values_limit/i],
  ['content_flagged', /content_filter|content_policy_violation|data_inspection_failed|(input|prompt) was flagged/i],
  [
    'media_rejected',
    anyOf(
      /image_dimensions_too_large|media_processing_failed|invalid_image|image_parse_error/,
      /\.image\.source|could not process image|too much media|at most \d+ image/,
      /image input is not supported|support image input|unknown variant .image_url|image_url is only supported/,
      /\.(document|pdf)\.source|could not process pdf|pdf specified|maximum of \d+ pdf pages|support (pdf|file) input/,
      /invalid_file|unsupported_file|unknown variant .(input_)?file|input_file. is not supported|unsupported content\[\]\.type/,
    ),
  ],
  [
    'thinking_rejected',
    anyOf(
      /invalid .?(signature|data).? in .{0,2}(redacted_)?thinking|thinking. blocks in the latest/,
      /bound to a different conversation|invalid_encrypted_content/,
    ),
  ],
  [
    'fatal',
    anyOf(
      /invalid_api_key|api key not valid|incorrect api key/,
      /organization_on_hold|organization has been disabled|inference_geo_required/,
      /model_not_found|model_decommissioned|not a valid model|does not support (tools|thinking)/,
      /anthropic-beta|eager_input_streaming/,
    ),
  ],
  ['tool_rejected', /\btools[.[]\d|invalid schema for function/i],
];

/** A field of the request that only the host's options set. */
const OPTION =
  /^[`"']?(max_(output_|completion_)?tokens|temperature|top_[pk]|tool_choice|output_config|reasoning[._]effort|thinking\.(type|adaptive|enabled))\b/;

/** `status` is unset for an error inside a stream that names none. `shouldRetry` is the server's own advice. */
export function failureOf(complaint: Complaint, shouldRetry?: boolean): ModelFailure {
  if (isSpent(complaint)) return 'out_of_credit';
  if (shouldRetry) return 'transient';
  const failure = recognised(complaint) ?? byStatus(complaint.status);
  return failure === 'transient' && shouldRetry === false ? 'fatal' : failure;
}

function isSpent({ status = 400, words, retryAfterMs }: Complaint): boolean {
  const said = words.slice(0, READ);
  return status === 402 || (status < 500 && (SPENT.test(said) || (retryAfterMs === undefined && CAPPED.test(said))));
}

function recognised({ status, words, message, param = '' }: Complaint): ModelFailure | undefined {
  // A rate limit's advice names tokens and contexts too.
  if (status === 401 || status === 429) return undefined;
  const said = words.slice(0, READ);
  const [failure] = WORDINGS.find(([, wording]) => wording.test(said)) ?? [];
  return failure ?? (status === 400 && (OPTION.test(param) || OPTION.test(message)) ? 'fatal' : undefined);
}

function byStatus(status = 500): ModelFailure {
  if (status === 400 || status === 422) return 'rejected';
  if (status === 413) return 'request_too_large';
  return status === 408 || status === 409 || status === 429 || status >= 500 ? 'transient' : 'fatal';
}
