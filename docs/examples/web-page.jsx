import { useChat } from '@ai-sdk/react';
import {
  generateId,
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses as approvalsGiven,
  lastAssistantMessageIsCompleteWithToolCalls as callsAnswered,
} from 'ai';
import { useEffect, useRef, useState } from 'react';
import { createRoot } from 'react-dom/client';

const UNREACHABLE = "The server can't be reached.";
const explain = (error) => (error instanceof TypeError ? UNREACHABLE : error.message);

async function api(path, method = 'GET') {
  const response = await fetch(`/api/${path}`, { method });
  if (!response.ok) throw new Error(await response.text());
  return response.status === 204 ? undefined : response.json();
}

function App() {
  const [id, setId] = useState(() => location.hash.slice(1) || generateId());
  const [threads, setThreads] = useState([]);
  const [problem, setProblem] = useState();
  const list = () => void api('threads').then(setThreads, () => {});
  useEffect(list, []);
  useEffect(() => history.replaceState(null, '', `#${id}`), [id]);

  async function remove(thread) {
    if (!confirm(`Delete "${thread.title}" for good?`)) return;
    try {
      await api(`chat/${thread.id}`, 'DELETE');
      if (thread.id === id) setId(generateId());
      list();
    } catch (error) {
      setProblem(explain(error));
    }
  }

  return (
    <>
      <nav aria-label="Threads">
        <button onClick={() => setId(generateId())}>New chat</button>
        {threads.map((thread) => (
          <div key={thread.id} aria-current={thread.id === id}>
            <button className="plain title" onClick={() => setId(thread.id)}>
              {thread.title}
            </button>
            <button className="plain" aria-label={`Delete ${thread.title}`} onClick={() => remove(thread)}>
              ×
            </button>
          </div>
        ))}
      </nav>
      <Chat key={id} {...{ id, problem, setProblem }} onChange={list} />
    </>
  );
}

function Chat({ id, problem, setProblem, onChange }) {
  const [draft, setDraft] = useState('');
  const [editing, setEditing] = useState();
  const [connected, setConnected] = useState(false);
  const own = useRef({ streams: 0 }).current;
  const chat = useChat({
    id,
    throttle: 30,
    sendAutomaticallyWhen: (state) => approvalsGiven(state) || callsAnswered(state),
    onToolCall({ toolCall: { toolName: tool, toolCallId } }) {
      if (tool === 'local_time') void chat.addToolOutput({ tool, toolCallId, output: new Date().toString() });
    },
    onError: (error) => void (own.error = error),
    onFinish({ message, messages, isError, isDisconnect }) {
      own.streams++;
      setConnected(true);
      // A message from another tab may have been waiting for this turn.
      if (!isError) return messages.at(-1).id === message.id ? undefined : reconnect();
      const refused = messages.at(-1)?.role === 'user';
      const cut = isDisconnect || message.metadata?.stopReason === 'parked';
      if (refused || !cut) setProblem(explain(own.error));
      if (refused) own.restoreDraft?.();
      if (refused || cut || own.error.statusCode) reconnect();
    },
  });

  /** Shows what the store has, and follows the turn if there is one. */
  async function connect() {
    const { streams } = own;
    own.error = undefined;
    chat.setMessages(await api(`chat/${id}`));
    if (own.left) return;
    await chat.resumeStream();
    if (own.streams > streams) return;
    if (own.error) throw own.error;
    // There was no turn, but one may have ended between the two requests.
    chat.setMessages(await api(`chat/${id}`));
    setConnected(true);
  }

  function reconnect(delay = 500) {
    setConnected(false);
    setTimeout(() => own.left || connect().catch(() => reconnect()), delay);
  }

  useEffect(() => {
    setProblem(undefined);
    reconnect(0);
    // This only closes the connection. The turn goes on.
    return () => void ((own.left = true), chat.stop());
  }, []);
  useEffect(onChange, [chat.status, chat.messages.length]);

  const busy = chat.status === 'submitted' || chat.status === 'streaming';
  const idle = connected && !busy;

  function send(event) {
    event.preventDefault();
    if (!idle || !draft.trim()) return;
    own.restoreDraft = () => (setDraft((typed) => draft + typed), setEditing(editing));
    void chat.sendMessage({ text: draft, messageId: editing });
    setDraft('');
    setEditing(undefined);
    setProblem(undefined);
  }

  function regenerate() {
    own.restoreDraft = undefined;
    setProblem(undefined);
    void chat.regenerate();
  }

  const edit = (message) => (setEditing(message?.id), setDraft(message?.parts.map(({ text }) => text).join('') ?? ''));
  const stop = () => api(`chat/${id}/stop`, 'POST').catch((error) => setProblem(explain(error)));

  return (
    <main>
      <div className="scroller">
        <div role="log" aria-busy={!idle}>
          {connected && chat.messages.length === 0 && <p className="note">Say hello, or ask for a refund.</p>}
          {chat.messages.map((message) => (
            <article key={message.id} className={message.role}>
              {message.parts.map((part, index) =>
                isToolUIPart(part) ? (
                  <Call
                    key={index}
                    part={part}
                    idle={idle}
                    decide={message === chat.messages.at(-1) && chat.addToolApprovalResponse}
                  />
                ) : (
                  part.type === 'text' && <p key={index}>{part.text}</p>
                ),
              )}
              {message.metadata?.cause && !chat.error && <div className="note">{message.metadata.cause}</div>}
              {message.role === 'user' && (
                <button className="plain note" disabled={!idle} onClick={() => edit(message)}>
                  Edit
                </button>
              )}
            </article>
          ))}
          {idle && chat.messages.length > 0 && (
            <button className="plain note" onClick={regenerate}>
              Regenerate
            </button>
          )}
        </div>
      </div>
      {problem && <div role="alert">{problem}</div>}
      {!connected && !busy && (
        <div role="status" className="note">
          Connecting…
        </div>
      )}
      <form onSubmit={send}>
        <input aria-label="Message" autoFocus value={draft} onChange={({ target }) => setDraft(target.value)} />
        {editing && (
          <button type="button" onClick={() => edit(undefined)}>
            Cancel
          </button>
        )}
        <button disabled={!idle}>{editing ? 'Save' : 'Send'}</button>
        <button type="button" disabled={!busy} onClick={stop}>
          Stop
        </button>
      </form>
    </main>
  );
}

const STATES = {
  'approval-requested': 'Needs your approval',
  'approval-responded': 'Waiting',
  'output-available': 'Done',
  'output-error': 'Failed',
  'output-denied': 'Denied',
};

/** Only the last message's calls can still be decided. */
function Call({ part, idle, decide }) {
  const { state, input, output, errorText, preliminary, approval } = part;
  const asks = state === 'approval-requested';
  return (
    <section className="call" data-state={state}>
      <h2>
        {getToolName(part)} <small>{asks && !decide ? 'Not run' : (!preliminary && STATES[state]) || 'Running'}</small>
      </h2>
      <pre>{JSON.stringify(input)}</pre>
      {output !== undefined && <pre>→ {JSON.stringify(output)}</pre>}
      {errorText && <div>{errorText}</div>}
      {asks && decide && (
        <div>
          <button disabled={!idle} onClick={() => decide({ id: approval.id, approved: true })}>
            Approve
          </button>{' '}
          <button disabled={!idle} onClick={() => decide({ id: approval.id, approved: false })}>
            Deny
          </button>
        </div>
      )}
    </section>
  );
}

createRoot(document.querySelector('#app')).render(<App />);
