import { Code, createClient, type MidturnError } from "@midturn/sdk-client";
import { type ReactNode, useCallback, useEffect, useMemo, useState } from "react";
import { App } from "./app.js";
import { Button } from "./ui/button.js";
import { ErrorAlert } from "./ui/status.js";
import { createStoredSetting, useStoredSetting } from "./ui/stored-setting.js";
import { replaceSessionUrl, useUrlFragment } from "./url-fragment.js";

const storedToken = createStoredSetting("token");
const url = ".";

/** Renders the console if there is a stored token or a sign-in code, and the sign-in form otherwise. */
export function AuthenticatedApp(): ReactNode {
  const token = useStoredSetting(storedToken);
  const code = useUrlFragment("code");
  const [isExchanging, setExchanging] = useState(false);
  const [error, setError] = useState<Error>();
  const client = useMemo(() => token && createClient({ url, token }), [token]);

  useEffect(() => {
    if (!code) return;
    setExchanging(true);
    replaceSessionUrl();
    exchangeCode(code)
      .then(storedToken.set, setError)
      .finally(() => setExchanging(false));
  }, [code]);

  const signOut = useCallback((error?: Error) => {
    setError(error);
    storedToken.set(undefined);
  }, []);

  if (code || isExchanging) return null;
  if (client) return <App key={token} client={client} onSignOut={signOut} />;
  return <SignInForm error={error} onError={setError} />;
}

async function exchangeCode(code: string): Promise<string> {
  const headers = { authorization: `Bearer ${encodeURIComponent(code)}` };
  const response = await fetch("sign-in", { method: "POST", headers });
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

function SignInForm({ error, onError }: { error: Error | undefined; onError(error?: Error): void }) {
  const [token, setToken] = useState("");

  async function validateToken() {
    try {
      await createClient({ url, token, retry: { giveUpAfterMs: 0 } }).getCapabilities();
      storedToken.set(token.trim());
    } catch (cause) {
      const signInError = cause as MidturnError;
      onError(
        signInError.code === Code.Unauthenticated ? new Error("That is not this host's token.") : signInError,
      );
    }
  }

  return (
    <main className="sign-in">
      <form
        onSubmit={(event) => {
          event.preventDefault();
          onError();
          void validateToken();
        }}
      >
        <img src="icon.svg" alt="" width="44" height="44" />
        <h1>Sign in to Midturn</h1>
        <p>
          Open the link that <code>midturn serve</code> printed, or paste the host's token.
        </p>
        <label htmlFor="token">Token</label>
        <input
          id="token"
          type="password"
          autoComplete="off"
          aria-describedby="token-help"
          required
          value={token}
          onChange={({ target }) => setToken(target.value)}
        />
        <p id="token-help" className="small">
          It is the value of <code>MIDTURN_TOKEN</code> if you set that. Otherwise, run{" "}
          <code>midturn token</code> in the host's working directory.
        </p>
        <ErrorAlert error={error} />
        <Button type="submit" variant="solid">
          Sign in
        </Button>
      </form>
    </main>
  );
}
