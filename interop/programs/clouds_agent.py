"""Asks one question through each client that the arguments name, as the clouds' guides do."""

import os
import sys

QUESTION = "Where is order A-1001?"
MESSAGES = [{"role": "user", "content": QUESTION}]
SCOPE = "https://cognitiveservices.azure.com/.default"


def converse(session):
    messages = [{"role": "user", "content": [{"text": QUESTION}]}]
    reply = session.client("bedrock-runtime").converse(modelId="nova", messages=messages)
    return reply["output"]["message"]["content"][0]["text"]


def boto3(profile=None):
    import boto3

    return converse(boto3.Session(profile_name=profile))


def boto3_assuming(role):
    import boto3

    keys = boto3.client("sts").assume_role(RoleArn=role, RoleSessionName="agent")["Credentials"]
    names = ("AccessKeyId", "SecretAccessKey", "SessionToken")
    return converse(boto3.Session(*(keys[name] for name in names)))


def anthropic(name, **options):
    import anthropic

    client = getattr(anthropic, name)(**options)
    return client.messages.create(model="claude", max_tokens=9, messages=MESSAGES).content[0].text


def genai(credentials=None):
    from google import genai

    client = genai.Client(credentials=credentials)
    return client.models.generate_content(model="gemini-2.5-flash", contents=QUESTION).text


def genai_from_file():
    from google.oauth2.service_account import Credentials

    path = os.environ["GOOGLE_APPLICATION_CREDENTIALS"]
    return genai(Credentials.from_service_account_file(path, scopes=["cloud-platform"]))


def entra(credential):
    from azure import identity

    return identity.get_bearer_token_provider(getattr(identity, credential)(), SCOPE)


def azure(credential=None):
    import openai

    client = openai.AzureOpenAI(azure_ad_token_provider=credential and entra(credential))
    return client.chat.completions.create(model="gpt", messages=MESSAGES).choices[0].message.content


def foundry(credential=None):
    return anthropic("AnthropicFoundry", azure_ad_token_provider=credential and entra(credential))


for argument in sys.argv[1:]:
    function, *words = argument.split()
    print(globals()[function](*words))
